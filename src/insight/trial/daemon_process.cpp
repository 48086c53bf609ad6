#include "insight/trial/daemon_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/delegated_scope.h"
#include "base/error.h"
#include "base/files.h"
#include "base/program_output.h"
#include "base/text.h"

namespace provost::trial {
namespace {

constexpr int report_descriptor = 3;
constexpr std::string_view ready_report = "ready\n";
constexpr Duration longest_start = std::chrono::minutes(2);
constexpr Duration longest_stop = std::chrono::minutes(1);

std::vector<std::string> environment_for(const Home& home, Variables variables) {
  variables["PROVOST_HOME"] = home.state_folder;
  std::vector<std::string> entries;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with("PROVOST_") &&
        !variables.contains(std::string(text.substr(0, text.find('='))))) {
      entries.emplace_back(text);
    }
  }
  for (const auto& [name, value] : variables) {
    entries.push_back(std::string(name).append("=").append(value));
  }
  return entries;
}

Descriptor above_report(const Descriptor& descriptor) {
  return Descriptor(check_call(fcntl(descriptor.get(), F_DUPFD_CLOEXEC, report_descriptor + 1),
                               "duplicate a descriptor"));
}

// In a session of its own, so that a Ctrl-C leaves it there to clean up with.
[[noreturn]] void become_child_daemon(const std::array<int, 4>& sources, char* const* argv,
                                      char* const* environment) {
  sigset_t none;
  sigemptyset(&none);
  std::signal(SIGTERM, SIG_DFL);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  bool is_prepared = setsid() >= 0 && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && chdir("/") == 0;
  for (int number = 0; number <= report_descriptor; ++number) {
    is_prepared = is_prepared && dup2(sources.at(number), number) == number;
  }
  if (is_prepared) {
    closefrom(report_descriptor + 1);
    execvpe(argv[0], argv, environment);
  }
  _exit(127);
}

std::string read_report(const Descriptor& report) {
  std::string said;
  std::array<char, 4 * kibibyte> block;
  while (said != ready_report) {
    if (!wait_readable(report.get(), longest_start)) {
      return said + "it was not ready after " + format_duration(longest_start);
    }
    const std::size_t count = read_some(report.get(), block);
    if (count == 0) {
      break;
    }
    said.append(block.data(), count);
  }
  return said;
}

}  // namespace

DaemonProcess::DaemonProcess(const std::string& program, const Home& home,
                             const Variables& variables) {
  check_call(access(program.c_str(), X_OK), "run the daemon", program);
  const std::vector<std::string> command{program, "--ready-fd", std::to_string(report_descriptor)};
  std::string said;
  if (const auto scoped = in_delegated_scope(command)) {
    said = launch(*scoped, home, variables);
  }
  if (said.empty()) {
    said = launch(command, home, variables);
  }
  if (said != ready_report) {
    throw Error("the throwaway daemon could not start: " +
                (said.empty() ? "it ended without a word" : std::string(trim(said))));
  }
}

std::string DaemonProcess::launch(std::vector<std::string> command, const Home& home,
                                  const Variables& variables) {
  Pipe report = make_pipe();
  Descriptor ready = above_report(report.write_end);
  report.write_end.close();
  const Descriptor nothing = above_report(open_file("/dev/null", O_RDONLY));
  const Descriptor log = above_report(open_file(home.log_file(), O_WRONLY | O_CREAT | O_APPEND));
  std::vector<std::string> entries = environment_for(home, variables);
  const std::vector<char*> argv = as_pointers(command);
  const std::vector<char*> environment = as_pointers(entries);

  // The kernel signals a child when the thread that made it ends, so one thread stays for it.
  std::promise<pid_t> forked;
  std::future<pid_t> pid = forked.get_future();
  ended_ = std::async(std::launch::async, [&, told = std::move(forked)]() mutable {
    const pid_t child = fork();
    if (child == 0) {
      become_child_daemon({nothing.get(), log.get(), log.get(), ready.get()}, argv.data(),
                          environment.data());
    }
    told.set_value(child < 0 ? -errno : child);
    siginfo_t ending{};
    if (child > 0) {
      retry_interrupted([&] { return waitid(P_PID, child, &ending, WEXITED | WNOWAIT); });
    }
  });
  pid_ = pid.get();
  if (pid_ < 0) {
    throw SystemError(-pid_, "start", command.front());
  }
  ready.close();
  std::string said = read_report(report.read_end);
  if (said != ready_report) {
    end();
  }
  return said;
}

bool DaemonProcess::has_ended() const {
  return pid_ < 0 || ended_.wait_for(Duration::zero()) == std::future_status::ready;
}

void DaemonProcess::kill() {
  if (pid_ > 0) {
    ::kill(pid_, SIGKILL);
  }
  end();
}

void DaemonProcess::end() {
  if (pid_ < 0) {
    return;
  }
  ::kill(pid_, SIGTERM);
  if (ended_.wait_for(longest_stop) != std::future_status::ready) {
    ::kill(pid_, SIGKILL);
  }
  ended_.wait();
  retry_interrupted([&] { return waitpid(pid_, nullptr, 0); });
  pid_ = -1;
}

}  // namespace provost::trial
