#include "execution/providers/local/launcher.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <vector>

#include "base/error.h"
#include "base/unix_socket.h"

namespace provost {
namespace {

// Sandboxes inherit from the launcher, so it gets nothing of the daemon's but its log.
pid_t spawn_launcher(const std::string& program, int socket) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, launcher_descriptor);
  posix_spawn_file_actions_addclosefrom_np(&actions, launcher_descriptor + 1);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
  posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::string name = "provost-guest";
  std::string mode = "launch";
  const std::array<char*, 3> argv{name.data(), mode.data(), nullptr};
  const std::array<char*, 1> no_variables{};
  pid_t pid = 0;
  const int failure =
      posix_spawn(&pid, program.c_str(), &actions, &attributes, argv.data(), no_variables.data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (failure != 0) {
    throw Error(SystemError(failure, "start", program).what());
  }
  return pid;
}

}  // namespace

Launched Launcher::launch(LaunchKind kind, int cgroup) {
  auto [ours, theirs] = make_socket_pair(SOCK_STREAM);
  const std::array sent{theirs.get(), cgroup};
  const auto request = static_cast<char>(kind);
  LaunchReply reply;
  std::vector<Descriptor> received;

  const std::scoped_lock lock(mutex_);
  // Between requests the launcher says nothing, unless it is the end of its stream.
  if (!socket_ || wait_readable(socket_.get(), Duration::zero())) {
    stop();
    start();
  }
  send_with_descriptors(socket_.get(), {&request, 1}, std::span(sent).first(cgroup < 0 ? 1 : 2));
  if (receive_with_descriptors(socket_.get(), {reinterpret_cast<char*>(&reply), sizeof reply},
                               received) != sizeof reply) {
    throw Error("the launcher " + guest_program_ + " has ended; the daemon's log says why");
  }
  if (received.empty()) {
    throw SystemError(reply.error_number, "create the sandbox's namespaces");
  }
  return {Process(reply.pid, std::move(received.front())), std::move(ours)};
}

void Launcher::start() {
  auto [ours, theirs] = make_socket_pair(SOCK_SEQPACKET);
  pid_ = spawn_launcher(guest_program_, theirs.get());
  socket_ = std::move(ours);
}

void Launcher::stop() {
  if (socket_) {
    socket_.close();
    retry_interrupted([&] { return waitpid(pid_, nullptr, 0); });
  }
}

}  // namespace provost
