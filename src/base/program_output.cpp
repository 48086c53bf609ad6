#include "base/program_output.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/units.h"

namespace provost {

ProgramOutput output_of(std::vector<std::string> command) {
  Pipe output = make_pipe();
  const std::vector<char*> argv = as_pointers(command);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.write_end.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.write_end.get(), STDERR_FILENO);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    throw SystemError(failure, "run", command.front());
  }
  output.write_end.close();
  std::string text;
  read_blocks(output.read_end.get(),
              [&](std::string_view block) { text += block.substr(0, mebibyte - text.size()); });
  int status = 0;
  check_call(retry_interrupted([&] { return waitpid(child, &status, 0); }), "wait for",
             command.front());
  return {status == 0, std::move(text)};
}

std::vector<char*> as_pointers(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) {
    pointers.push_back(text.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace provost
