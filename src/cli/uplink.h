// What the CLI sends while an operation runs: its signals and its standard input. Each has a
// thread, so that a signal gets through while a read of the input or a write of the output blocks.
#pragma once

#include <csignal>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>
#include <thread>

#include "base/descriptor.h"
#include "contract/operation_stream.h"

namespace provost::cli {

// Safe to use from many threads.
class Uplink {
 public:
  explicit Uplink(Descriptor socket) : socket_(std::move(socket)) {}

  int socket() const { return socket_.get(); }

  // False if the daemon is gone, which whoever reads from the socket will report.
  bool send(ClientFrame type, std::string_view payload = {});
  void send_signal(int number);

 private:
  Descriptor socket_;
  std::mutex mutex_;
};

// While it lives, INT, TERM, HUP, QUIT, USR1 and USR2 go to the command. A second INT or TERM
// cancels the operation, and a third ends this process. Create it before any other thread.
class SignalForwarder {
 public:
  explicit SignalForwarder(Uplink& uplink);
  SignalForwarder(const SignalForwarder&) = delete;
  SignalForwarder& operator=(const SignalForwarder&) = delete;
  ~SignalForwarder();

 private:
  void forward();

  Uplink& uplink_;
  sigset_t earlier_mask_{};
  Descriptor signals_;
  Wakeup stop_;
  std::thread thread_;
};

// False if standard input is /dev/null, so that the plain path needs no thread for it.
bool may_have_input();

// Reads standard input no further than the daemon allows. Nobody waits for it to end.
class InputForwarder {
 public:
  explicit InputForwarder(std::shared_ptr<Uplink> uplink);
  InputForwarder(const InputForwarder&) = delete;
  InputForwarder& operator=(const InputForwarder&) = delete;
  ~InputForwarder();

  // `total` bytes may have been sent in all.
  void allow(std::uint64_t total);

 private:
  class Allowance;
  std::shared_ptr<Allowance> allowance_;
};

}  // namespace provost::cli
