#include "cli/uplink.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <condition_variable>

#include "base/frame.h"
#include "base/http/socket.h"

namespace provost::cli {
namespace {

constexpr Duration foreground_check_interval = std::chrono::milliseconds(200);

sigset_t set_of(std::initializer_list<int> numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) {
    sigaddset(&set, number);
  }
  return set;
}

sigset_t forwarded_signals() {
  sigset_t set = set_of({SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2});
  // Under nohup the command would not have got it either.
  struct sigaction on_hang_up{};
  sigaction(SIGHUP, nullptr, &on_hang_up);
  if (on_hang_up.sa_handler != SIG_IGN) {
    sigaddset(&set, SIGHUP);
  }
  return set;
}

bool is_in_background() {
  const pid_t foreground = tcgetpgrp(STDIN_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

// Empty at the end of the input, and for an input that cannot be read.
std::string_view read_input(std::span<char> buffer) {
  while (true) {
    const ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
    const int failure = errno;
    if (count >= 0) {
      return {buffer.data(), static_cast<std::size_t>(count)};
    }
    if (failure == EIO && is_in_background()) {
      std::this_thread::sleep_for(foreground_check_interval);
    } else if (failure == EAGAIN) {
      pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
      poll(&input, 1, -1);
    } else if (failure != EINTR) {
      return {};
    }
  }
}

}  // namespace

bool Uplink::send(ClientFrame type, std::string_view payload) {
  const std::scoped_lock lock(mutex_);
  try {
    http::send_all(socket_.get(), encode_frame(type, payload));
    return true;
  } catch (const Error&) {
    return false;
  }
}

void Uplink::send_signal(int number) {
  send(ClientFrame::signal, std::string(1, static_cast<char>(number)));
}

SignalForwarder::SignalForwarder(Uplink& uplink) : uplink_(uplink) {
  const sigset_t forwarded = forwarded_signals();
  signals_ = Descriptor(check_call(signalfd(-1, &forwarded, SFD_CLOEXEC), "watch for signals"));
  pthread_sigmask(SIG_BLOCK, &forwarded, &earlier_mask_);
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
  int demands_to_end = 0;
  signalfd_siginfo received{};
  while (retry_interrupted([&] { return poll(watched.data(), watched.size(), -1); }) > 0 &&
         watched[0].revents != 0 && read(signals_.get(), &received, sizeof received) > 0) {
    const int number = static_cast<int>(received.ssi_signo);
    if ((number != SIGINT && number != SIGTERM) || ++demands_to_end == 1) {
      uplink_.send_signal(number);
    } else if (demands_to_end == 2) {
      uplink_.send(ClientFrame::cancel);
    } else {
      _exit(128 + number);
    }
  }
}

bool may_have_input() {
  struct stat input{};
  return fstat(STDIN_FILENO, &input) == 0 &&
         !(S_ISCHR(input.st_mode) && input.st_rdev == makedev(1, 3));
}

class InputForwarder::Allowance {
 public:
  void raise_to(std::uint64_t total) {
    const std::scoped_lock lock(mutex_);
    total_ = std::max(total_, total);
    changed_.notify_one();
  }

  void withdraw() {
    const std::scoped_lock lock(mutex_);
    is_withdrawn_ = true;
    changed_.notify_one();
  }

  // Waits for room beyond `used`. Zero once withdrawn.
  std::uint64_t await_room(std::uint64_t used) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_withdrawn_ || total_ > used; });
    return is_withdrawn_ ? 0 : total_ - used;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t total_ = 0;
  bool is_withdrawn_ = false;
};

InputForwarder::InputForwarder(std::shared_ptr<Uplink> uplink)
    : allowance_(std::make_shared<Allowance>()) {
  // A read cannot be called off, so the thread shares all that it uses and ends with the process.
  std::thread([uplink = std::move(uplink), allowance = allowance_] {
    // Reading a terminal from the background then fails instead of stopping the process.
    const sigset_t background_read = set_of({SIGTTIN});
    pthread_sigmask(SIG_BLOCK, &background_read, nullptr);
    std::array<char, 64 * kibibyte> buffer;
    std::uint64_t sent = 0;
    while (const std::uint64_t room = allowance->await_room(sent)) {
      const std::string_view bytes = read_input({buffer.data(), std::min(room, buffer.size())});
      if (!uplink->send(bytes.empty() ? ClientFrame::end_of_input : ClientFrame::input, bytes) ||
          bytes.empty()) {
        return;
      }
      sent += bytes.size();
    }
  }).detach();
}

InputForwarder::~InputForwarder() {
  allowance_->withdraw();
}

void InputForwarder::allow(std::uint64_t total) {
  allowance_->raise_to(total);
}

}  // namespace provost::cli
