#include "execution/providers/local/containment/helper_program.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/codec.h"
#include "base/files.h"
#include "base/frame.h"
#include "base/program_output.h"
#include "execution/providers/local/containment/privileges.h"

namespace provost {
namespace {

// A helper has no cgroup of its own. Sanitizers reserve more than any limit.
void limit_memory() {
#ifndef __SANITIZE_ADDRESS__
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  limit.rlim_cur = limit.rlim_max = std::min<rlim_t>(limit.rlim_max, 4 * gibibyte);
  check_call(setrlimit(RLIMIT_DATA, &limit), "limit memory");
#endif
}

[[noreturn]] void execute(const HelperPlan& plan, const std::vector<Descriptor>& descriptors) {
  try {
    for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      check_call(dup2(descriptors.at(plan.streams + standard).get(), standard), "connect a helper");
    }
    limit_memory();
    pass_guest_privileges_to_program();
    std::vector<std::string> argv = plan.argv;
    std::vector<std::string> variables{"PATH=/usr/local/bin:/usr/bin:/bin"};
    execve(argv.at(0).c_str(), as_pointers(argv).data(), as_pointers(variables).data());
    throw SystemError(errno, "run", argv[0]);
  } catch (const std::exception& error) {
    write_all(STDERR_FILENO, error.what());
    _exit(1);
  }
}

}  // namespace

void run_helper_program(int socket, const HelperPlan& plan,
                        const std::vector<Descriptor>& descriptors) {
  const pid_t pid = check_call(fork(), "start a helper");
  if (pid == 0) {
    execute(plan, descriptors);
  }
  const Descriptor process(
      static_cast<int>(check_call(syscall(SYS_pidfd_open, pid, 0), "watch a helper")));
  std::array<pollfd, 2> watched{{{socket, POLLIN}, {process.get(), POLLIN}}};
  check_call(retry_interrupted([&] { return poll(watched.data(), watched.size(), -1); }), "poll");
  if (watched[0].revents == 0) {
    int status = 0;
    check_call(waitpid(pid, &status, 0), "wait for a helper");
    const int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    const GuestFailure failure{"it ended with status " + std::to_string(code), code};
    write_all(socket, code == 0 ? encode_frame(GuestFrame::ready)
                                : encode_frame(GuestFrame::failed, to_json_text(failure)));
  }
  _exit(0);
}

}  // namespace provost
