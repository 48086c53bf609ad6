// What the CLI sends while an operation runs: its signals and its input. Each has a thread, so that
// a signal gets through while a read of the input or a write of the output blocks.
#pragma once

#include <csignal>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <thread>

#include "cli/terminal_codes.h"
#include "cli/uplink.h"

namespace provost::cli {

// The user has left an operation that goes on.
class Detached : public std::exception {
 public:
  explicit Detached(int exit_code) : exit_code_(exit_code) {}

  int exit_code() const { return exit_code_; }
  const char* what() const noexcept override { return "detached"; }

 private:
  int exit_code_;
};

// While it lives, INT, TERM, HUP, QUIT, USR1 and USR2 go to the command. A second INT or TERM
// cancels the operation, and a third ends this process. So does HUP if the operation is detachable.
// A terminal also gets the local one's size. Create it before any other thread.
class SignalForwarder {
 public:
  SignalForwarder(Uplink& uplink, const Acceptance& acceptance);
  SignalForwarder(const SignalForwarder&) = delete;
  SignalForwarder& operator=(const SignalForwarder&) = delete;
  ~SignalForwarder();

 private:
  void forward();
  void handle(int number);

  Uplink& uplink_;
  bool is_detachable_;
  int demands_to_end_ = 0;
  sigset_t earlier_mask_{};
  Descriptor signals_;
  Wakeup stop_;
  std::thread thread_;
};

// Does nothing if there is no local terminal.
void send_terminal_size(Uplink& uplink);

// False if standard input is /dev/null, so that the plain path needs no thread for it.
bool may_have_input();

// Fills the start of the buffer, waiting if need be. Returns 0 at the end of the input.
using InputReader = std::function<std::size_t(std::span<char>)>;

// Reads no further than the daemon allows. An input that fails is never passed off as ended: the
// uplink hangs up, with that error.
class InputForwarder {
 public:
  // From standard input, whose end nobody waits for. `keys` count if that is a terminal.
  InputForwarder(std::shared_ptr<Uplink> uplink, const Acceptance& acceptance, DetachKeys keys);
  InputForwarder(std::shared_ptr<Uplink> uplink, InputReader read);
  InputForwarder(const InputForwarder&) = delete;
  InputForwarder& operator=(const InputForwarder&) = delete;
  ~InputForwarder();

 private:
  std::shared_ptr<Uplink> uplink_;
  std::thread thread_;
};

}  // namespace provost::cli
