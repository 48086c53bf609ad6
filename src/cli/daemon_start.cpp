#include "cli/daemon_start.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <vector>

#include "base/delegated_scope.h"
#include "base/error.h"
#include "base/files.h"
#include "base/program_output.h"
#include "base/text.h"
#include "base/unix_socket.h"

namespace provost::cli {
namespace {

constexpr int ready_descriptor = 3;
constexpr std::string_view ready_word = "ready\n";
// Recovery after a crash comes before readiness, and may have much to remove.
constexpr Duration start_patience = std::chrono::minutes(2);

// The daemon serves later callers too, so it gets nothing that belongs to this one.
std::vector<std::string> daemon_environment(const Home& home) {
  std::vector<std::string> variables;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (variable.starts_with("PROVOST_HOME=") && variable != "PROVOST_HOME=") {
      variables.push_back("PROVOST_HOME=" + home.state_folder);
    } else if (!variable.starts_with("PROVOST_TOKEN=")) {
      variables.emplace_back(variable);
    }
  }
  return variables;
}

void reset_signals() {
  struct sigaction by_default{};
  by_default.sa_handler = SIG_DFL;
  for (int number = 1; number < NSIG; ++number) {
    sigaction(number, &by_default, nullptr);
  }
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

// `sources` become descriptors 0 to 3. Each is above 3, so none is overwritten before its turn.
[[noreturn]] void become_daemon(const std::array<int, 4>& sources, char* const* argv,
                                char* const* environment) {
  reset_signals();
  bool is_detached = chdir("/") == 0;
  for (int number = 0; number <= ready_descriptor; ++number) {
    is_detached = is_detached && dup2(sources.at(number), number) == number;
  }
  if (is_detached) {
    closefrom(ready_descriptor + 1);
    execvpe(argv[0], argv, environment);
  }
  _exit(127);
}

Descriptor moved_high(const Descriptor& descriptor) {
  return Descriptor(check_call(fcntl(descriptor.get(), F_DUPFD_CLOEXEC, ready_descriptor + 1),
                               "duplicate a descriptor"));
}

// Returns the pipe on which the daemon reports.
Descriptor spawn_detached(const Home& home, std::vector<std::string> command) {
  Pipe report = make_pipe();
  const Descriptor ready = moved_high(report.write_end);
  const Descriptor nothing = moved_high(open_file("/dev/null", O_RDONLY));
  const Descriptor log = moved_high(open_file(home.log_file(), O_WRONLY | O_CREAT | O_APPEND));
  std::vector<std::string> variables = daemon_environment(home);
  const std::vector<char*> argv = as_pointers(command);
  const std::vector<char*> environment = as_pointers(variables);
  const pid_t child = check_call(fork(), "start", command.front());
  if (child == 0) {
    // The second fork leaves a process that is not our child and can never gain a terminal.
    if (setsid() >= 0 && fork() == 0) {
      become_daemon({nothing.get(), log.get(), log.get(), ready.get()}, argv.data(),
                    environment.data());
    }
    _exit(0);
  }
  retry_interrupted([&] { return waitpid(child, nullptr, 0); });
  return std::move(report.read_end);
}

// What the daemon said: `ready_word`, a reason, or nothing at all.
std::string launch(const Home& home, std::vector<std::string> command) {
  const Descriptor report = spawn_detached(home, std::move(command));
  std::string said;
  std::array<char, 4 * kibibyte> block;
  while (said != ready_word) {
    if (!wait_readable(report.get(), start_patience)) {
      return said + "it was not ready after " + format_duration(start_patience);
    }
    const std::size_t count = read_some(report.get(), block);
    if (count == 0) {
      break;
    }
    said.append(block.data(), count);
  }
  return said;
}

void start_daemon(const Home& home) {
  const std::string program = sibling_program("provostd");
  check_call(access(program.c_str(), X_OK), "run the daemon, which belongs beside provost,",
             program);
  const std::vector<std::string> command{program, "--ready-fd", std::to_string(ready_descriptor)};
  std::string said;
  if (const auto scoped = in_delegated_scope(command)) {
    said = launch(home, *scoped);
  }
  if (said.empty()) {
    said = launch(home, command);
  }
  if (said.empty()) {
    throw Error("the daemon ended as it started; see " + home.log_file());
  }
  if (said != ready_word) {
    throw Error("the daemon could not start: " + std::string(trim(said)));
  }
}

}  // namespace

Descriptor connect_or_start(const Home& home) {
  if (Descriptor connection = connect_to_path(home.socket())) {
    return connection;
  }
  make_folders(home.state_folder, 0700);
  const Descriptor lock = take_start_lock(home);
  if (Descriptor connection = connect_to_path(home.socket())) {
    return connection;
  }
  try {
    start_daemon(home);
  } catch (const Error&) {
    // Ours gives way to a daemon that a service manager started in the same moment.
    if (!connect_to_path(home.socket())) {
      throw;
    }
  }
  Descriptor connection = connect_to_path(home.socket());
  if (!connection) {
    throw Error("the daemon started but does not listen; see " + home.log_file());
  }
  return connection;
}

std::string run_daemon_program(std::vector<std::string> words) {
  words.insert(words.begin(), sibling_program("provostd"));
  const ProgramOutput output = output_of(std::move(words));
  // What it logs comes before.
  constexpr std::string_view prefix = "provostd: ";
  const std::size_t reason = ("\n" + output.text).find("\n" + std::string(prefix));
  if (!output.succeeded) {
    throw Error(ErrorKind::invalid,
                reason == std::string::npos
                    ? "provostd ended before it was done"
                    : std::string(trim(output.text.substr(reason + prefix.size()))));
  }
  return output.text;
}

Descriptor take_start_lock(const Home& home) {
  const std::string path = home.state_folder + "/start.lock";
  Descriptor lock = open_file(path, O_RDWR | O_CREAT);
  check_call(retry_interrupted([&] { return flock(lock.get(), LOCK_EX); }), "lock", path);
  return lock;
}

bool is_daemon_lock_held(const Home& home) {
  if (!status_of(home.lock_file())) {
    return false;
  }
  const Descriptor lock = open_file(home.lock_file(), O_RDONLY);
  return flock(lock.get(), LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

}  // namespace provost::cli
