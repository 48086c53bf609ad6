#include "execution/workspace/patch/program_run.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/error.h"
#include "base/program_output.h"
#include "base/text.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr std::size_t longest_complaint = 400;

Descriptor memory_file(std::string_view bytes) {
  Descriptor file(check_call(memfd_create("input", MFD_CLOEXEC), "make a memory file"));
  write_all(file.get(), bytes);
  check_call(lseek(file.get(), 0, SEEK_SET), "rewind a memory file");
  return file;
}

class Child {
 public:
  // The child gets `descriptors` as 0, 1, 2 and so on.
  Child(ProgramRun run, std::vector<Descriptor> descriptors) {
    const auto count = static_cast<int>(descriptors.size());
    for (Descriptor& descriptor : descriptors) {
      // Above every target, so that putting one in place overwrites no other.
      descriptor = Descriptor(
          check_call(fcntl(descriptor.get(), F_DUPFD_CLOEXEC, count), "duplicate a descriptor"));
    }
    const std::vector<char*> arguments = as_pointers(run.arguments);
    const std::vector<char*> environment = as_pointers(run.environment);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int target = 0; target < count; ++target) {
      posix_spawn_file_actions_adddup2(&actions, descriptors[target].get(), target);
    }
    posix_spawn_file_actions_addclosefrom_np(&actions, count);
    posix_spawn_file_actions_addchdir_np(&actions, run.folder.c_str());
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    const int code = posix_spawn(&pid_, arguments.front(), &actions, &attributes, arguments.data(),
                                 environment.data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (code != 0) {
      throw SystemError(code, "run", run.arguments.front());
    }
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (pid_ > 0) {
      kill(-pid_, SIGKILL);
      wait();
    }
  }

  std::optional<int> wait() {
    const pid_t pid = std::exchange(pid_, 0);
    int status = 0;
    if (retry_interrupted([&] { return waitpid(pid, &status, 0); }) < 0 || !WIFEXITED(status)) {
      return std::nullopt;
    }
    return WEXITSTATUS(status);
  }

 private:
  pid_t pid_ = 0;
};

// Reads both pipes to their ends. False if the time ran out first.
bool drain(std::array<pollfd, 2> pipes, const std::array<ByteSink, 2>& sinks, Duration timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  std::array<char, 64 * kibibyte> block;
  while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
    const auto left = std::chrono::ceil<Duration>(deadline - std::chrono::steady_clock::now());
    if (left <= Duration::zero()) {
      return false;
    }
    const auto call = [&] {
      return poll(pipes.data(), pipes.size(), static_cast<int>(left.count()));
    };
    check_call(retry_interrupted(call), "poll");
    for (std::size_t index = 0; index < pipes.size(); ++index) {
      if (pipes[index].revents == 0) {
        continue;
      }
      if (const std::size_t count = read_some(pipes[index].fd, block)) {
        sinks[index]({block.data(), count});
      } else {
        pipes[index].fd = -1;
      }
    }
  }
  return true;
}

}  // namespace

ProgramOutcome run_program(const ProgramRun& run, const ByteSink& output) {
  Pipe output_pipe = make_pipe();
  Pipe error_pipe = make_pipe();
  std::vector<Descriptor> descriptors;
  descriptors.push_back(memory_file(run.input));
  descriptors.push_back(std::move(output_pipe.write_end));
  descriptors.push_back(std::move(error_pipe.write_end));
  for (const std::string_view file : run.files) {
    descriptors.push_back(memory_file(file));
  }
  Child child(run, std::move(descriptors));

  std::string errors;
  const ByteSink keep_start = [&](std::string_view block) {
    errors += block.substr(0, longest_complaint - errors.size());
  };
  if (!drain({pollfd{.fd = output_pipe.read_end.get(), .events = POLLIN},
              pollfd{.fd = error_pipe.read_end.get(), .events = POLLIN}},
             {output, keep_start}, run.timeout)) {
    return {.complaint = "it did not end within " + format_duration(run.timeout)};
  }
  ProgramOutcome outcome{child.wait(), printable(join(split(errors, '\n'), "; "))};
  if (outcome.complaint.empty() && outcome.exit_code != 0) {
    outcome.complaint = outcome.exit_code ? "exit " + std::to_string(*outcome.exit_code)
                                          : std::string("it was killed");
  }
  return outcome;
}

}  // namespace provost
