#include "execution/providers/local/containment/launch_loop.h"

#include <linux/sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <vector>

#include "base/error.h"
#include "base/unix_socket.h"

namespace provost {
namespace {

// The cgroup namespace follows once the process is in its own cgroups.
constexpr std::uint64_t sandbox_namespaces =
    CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS;

// Like fork(). Starting in the cgroup avoids a move, which waits for an RCU grace period.
long clone_process(std::uint64_t namespaces, int cgroup, int& pidfd) {
  if (cgroup < 0) {
    return syscall(SYS_clone, namespaces | CLONE_PIDFD | SIGCHLD, nullptr, &pidfd, nullptr, 0);
  }
  clone_args arguments{.flags = namespaces | CLONE_PIDFD | CLONE_INTO_CGROUP,
                       .pidfd = reinterpret_cast<std::uintptr_t>(&pidfd),
                       .exit_signal = SIGCHLD,
                       .cgroup = static_cast<std::uint64_t>(cgroup)};
  return syscall(SYS_clone3, &arguments, sizeof arguments);
}

void reply(int daemon, const LaunchReply& answer, const Descriptor& pidfd) {
  const std::array descriptors{pidfd.get()};
  send_with_descriptors(daemon, {reinterpret_cast<const char*>(&answer), sizeof answer},
                        std::span(descriptors).first(pidfd ? 1 : 0));
}

}  // namespace

std::optional<Descriptor> launch_sandboxes(Descriptor daemon) {
  // The daemon watches each sandbox through its pidfd, so nobody needs the exit status.
  std::signal(SIGCHLD, SIG_IGN);
  while (true) {
    std::array<char, 1> request{};
    std::vector<Descriptor> received;
    if (receive_with_descriptors(daemon.get(), request, received) == 0 || received.empty()) {
      return std::nullopt;
    }
    const bool is_sandbox = static_cast<LaunchKind>(request[0]) == LaunchKind::sandbox;
    int pidfd = -1;
    const long pid = clone_process(is_sandbox ? sandbox_namespaces : CLONE_NEWUSER,
                                   received.size() > 1 ? received[1].get() : -1, pidfd);
    if (pid != 0) {
      const LaunchReply answer{static_cast<std::int32_t>(pid), pid < 0 ? errno : 0};
      reply(daemon.get(), answer, Descriptor(pid < 0 ? -1 : pidfd));
      continue;
    }
    daemon.close();
    if (!is_sandbox) {
      read_some(received[0].get(), request);
      _exit(0);
    }
    std::signal(SIGCHLD, SIG_DFL);
    return std::move(received[0]);
  }
}

}  // namespace provost
