// The way from a browser to the CDP client that an operation has attached. Nothing on it is stored.
// Safe to use from any thread.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <string>

#include "contract/command.h"

namespace provost {

inline constexpr std::string_view connect_needs_client =
    "`connect` is for a CDP client of a living environment; use `provost browser connect`, or a "
    "WebSocket to /v1/environments/ID/cdp";
inline constexpr std::string_view view_needs_person =
    "`watch` and `take_over` are for a person at a living environment; use `provost console`";

class MessageLine {
 public:
  enum class State : std::uint8_t { waiting, open, closed };

  // The browser has taken the client.
  void open();
  // Waits while the client is far behind, and closes the line if it stays so. Drops the message if
  // the line is closed, or the operation cancelled.
  void push(std::string message, const Interrupts& interrupts);

  std::optional<std::string> pop();
  void close();
  State state() const;
  // Woken by each change.
  const Wakeup& wakeup() const { return wakeup_; }

 private:
  mutable std::mutex mutex_;
  std::condition_variable has_room_;
  State state_ = State::waiting;
  std::deque<std::string> messages_;
  std::size_t size_ = 0;
  Wakeup wakeup_;
};

}  // namespace provost
