#include "cli/forwarders.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/codec.h"
#include "base/units.h"
#include "base/unix_socket.h"
#include "cli/local_terminal.h"

namespace provost::cli {
namespace {

constexpr Duration foreground_check_interval = std::chrono::milliseconds(200);
constexpr std::size_t largest_block = 256 * kibibyte;

sigset_t set_of(std::initializer_list<int> numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) {
    sigaddset(&set, number);
  }
  return set;
}

sigset_t watched_signals(bool has_terminal) {
  sigset_t set = set_of({SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2});
  // Under nohup the command would not have got it either.
  struct sigaction on_hang_up{};
  sigaction(SIGHUP, nullptr, &on_hang_up);
  if (on_hang_up.sa_handler != SIG_IGN) {
    sigaddset(&set, SIGHUP);
  }
  if (has_terminal) {
    for (const int number : {SIGWINCH, SIGTSTP, SIGCONT}) {
      sigaddset(&set, number);
    }
  }
  return set;
}

[[noreturn]] void leave_for(int signal) {
  RawMode::suspend();
  _exit(128 + signal);
}

// Zero at the end of the input, and for one that was never readable, as under nohup.
std::size_t read_standard_input(std::span<char> buffer) {
  while (true) {
    const ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
    const int failure = errno;
    if (count >= 0) {
      return static_cast<std::size_t>(count);
    }
    if (failure == EIO && is_in_background()) {
      std::this_thread::sleep_for(foreground_check_interval);
    } else if (failure == EAGAIN) {
      pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
      poll(&input, 1, -1);
    } else if (failure == EBADF || failure == EISDIR || failure == EINVAL) {
      return 0;
    } else if (failure != EINTR) {
      throw SystemError(failure, "read standard input");
    }
  }
}

bool has_hung_up() {
  pollfd input{.fd = STDIN_FILENO};
  return poll(&input, 1, 0) > 0 && (input.revents & (POLLHUP | POLLERR)) != 0;
}

// A terminal that is gone reads as ended, or fails, and only the first may mean Ctrl-D.
std::size_t read_keys(std::span<char> buffer, bool is_detachable) {
  try {
    const std::size_t count = read_standard_input(buffer);
    if (count > 0 || !has_hung_up()) {
      return count;
    }
  } catch (const SystemError& error) {
    if (error.code() != EIO) {
      throw;
    }
  }
  if (is_detachable) {
    throw Detached(128 + SIGHUP);
  }
  return 0;
}

void forward_input(Uplink& uplink, const InputReader& read, std::optional<DetachKeys> keys) {
  // Reading a terminal from the background then fails instead of stopping the process.
  const sigset_t background_read = set_of({SIGTTIN});
  pthread_sigmask(SIG_BLOCK, &background_read, nullptr);
  std::array<char, largest_block> buffer;
  try {
    while (const std::uint64_t room = uplink.await_room()) {
      const std::string_view bytes(buffer.data(),
                                   read({buffer.data(), std::min(room, buffer.size())}));
      if (bytes.empty()) {
        uplink.end_input();
        return;
      }
      uplink.send_input(keys ? keys->filter(bytes) : bytes);
      if (keys && keys->were_typed()) {
        throw Detached(0);
      }
    }
  } catch (const std::exception&) {
    uplink.hang_up(std::current_exception());
  }
}

}  // namespace

SignalForwarder::SignalForwarder(Uplink& uplink, const Acceptance& acceptance)
    : uplink_(uplink), is_detachable_(acceptance.detachable) {
  const sigset_t watched = watched_signals(acceptance.terminal);
  signals_ = Descriptor(check_call(signalfd(-1, &watched, SFD_CLOEXEC), "watch for signals"));
  pthread_sigmask(SIG_BLOCK, &watched, &earlier_mask_);
  thread_ = std::thread([this] { forward(); });
}

SignalForwarder::~SignalForwarder() {
  stop_.wake();
  thread_.join();
  pthread_sigmask(SIG_SETMASK, &earlier_mask_, nullptr);
}

void SignalForwarder::forward() {
  std::array<pollfd, 2> watched{
      {{.fd = signals_.get(), .events = POLLIN}, {.fd = stop_.descriptor(), .events = POLLIN}}};
  signalfd_siginfo received{};
  while (retry_interrupted([&] { return poll(watched.data(), watched.size(), -1); }) > 0 &&
         watched[0].revents != 0 && read(signals_.get(), &received, sizeof received) > 0) {
    handle(static_cast<int>(received.ssi_signo));
  }
}

void SignalForwarder::handle(int number) {
  if (number == SIGTSTP) {
    RawMode::suspend();
    kill(getpid(), SIGSTOP);
    return;
  }
  if (number == SIGCONT) {
    RawMode::resume();
  }
  if (number == SIGCONT || number == SIGWINCH) {
    send_terminal_size(uplink_);
    return;
  }
  const int demand = number == SIGINT || number == SIGTERM ? ++demands_to_end_ : 0;
  if (demand > 2 || (number == SIGHUP && is_detachable_)) {
    leave_for(number);
  }
  const bool was_sent =
      demand == 2 ? uplink_.send(ClientFrame::cancel) : uplink_.send_signal(number);
  // The user need not sit through the wait for the next daemon.
  if (!was_sent && demand > 0 && is_detachable_) {
    leave_for(number);
  }
}

void send_terminal_size(Uplink& uplink) {
  if (const std::optional<TerminalSize> size = local_terminal_size()) {
    uplink.send(ClientFrame::resize, to_json_text(*size));
  }
}

bool may_have_input() {
  struct stat input{};
  return fstat(STDIN_FILENO, &input) == 0 &&
         !(S_ISCHR(input.st_mode) && input.st_rdev == makedev(1, 3));
}

InputForwarder::InputForwarder(std::shared_ptr<Uplink> uplink, const Acceptance& acceptance,
                               DetachKeys keys)
    : uplink_(std::move(uplink)) {
  InputReader read = read_standard_input;
  std::optional<DetachKeys> watched_keys;
  if (isatty(STDIN_FILENO) == 0) {
    widen_socket(uplink_->socket());
  } else {
    read = [is_detachable = acceptance.detachable](std::span<char> buffer) {
      return read_keys(buffer, is_detachable);
    };
    if (acceptance.terminal) {
      watched_keys = std::move(keys);
    }
  }
  // A read cannot be called off, so the thread shares all that it uses and ends with the process.
  std::thread([shared = uplink_, read, watched_keys] {
    forward_input(*shared, read, watched_keys);
  }).detach();
}

InputForwarder::InputForwarder(std::shared_ptr<Uplink> uplink, InputReader read)
    : uplink_(std::move(uplink)) {
  widen_socket(uplink_->socket());
  thread_ = std::thread([this, read = std::move(read)] { forward_input(*uplink_, read, {}); });
}

InputForwarder::~InputForwarder() {
  uplink_->stop_input();
  if (thread_.joinable()) {
    uplink_->disconnect();
    thread_.join();
  }
}

}  // namespace provost::cli
