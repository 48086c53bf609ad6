#include "harness/screen/message_line.h"

#include "base/units.h"

namespace provost {
namespace {

constexpr std::size_t room_on_line = 4 * mebibyte;
constexpr Duration patience_with_reader = std::chrono::minutes(1);
constexpr Duration between_looks_for_cancel(50);

}  // namespace

void MessageLine::open() {
  const std::scoped_lock lock(mutex_);
  if (state_ == State::waiting) {
    state_ = State::open;
  }
  wakeup_.wake();
}

void MessageLine::push(std::string message, const Interrupts& interrupts) {
  const auto deadline = std::chrono::steady_clock::now() + patience_with_reader;
  std::unique_lock lock(mutex_);
  while (state_ == State::open && size_ >= room_on_line) {
    if (interrupts.cancelled() || std::chrono::steady_clock::now() > deadline) {
      state_ = State::closed;
    } else {
      has_room_.wait_for(lock, between_looks_for_cancel);
    }
  }
  if (state_ == State::open) {
    size_ += message.size();
    messages_.push_back(std::move(message));
  }
  wakeup_.wake();
}

std::optional<std::string> MessageLine::pop() {
  const std::scoped_lock lock(mutex_);
  if (messages_.empty()) {
    return std::nullopt;
  }
  std::string message = std::move(messages_.front());
  messages_.pop_front();
  size_ -= message.size();
  has_room_.notify_all();
  return message;
}

void MessageLine::close() {
  const std::scoped_lock lock(mutex_);
  state_ = State::closed;
  messages_.clear();
  has_room_.notify_all();
  wakeup_.wake();
}

MessageLine::State MessageLine::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

}  // namespace provost
