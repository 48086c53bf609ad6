// Bytes that wait for flow control. Those that need not wait are never copied into it.
#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <string_view>

namespace provost {

class SendQueue {
 public:
  // Adds bytes that stay the caller's, until keep_lent() copies what is left of them.
  void lend(std::string_view bytes) { lent_ = bytes; }
  void keep_lent();

  std::size_t size() const { return kept_size_ + lent_.size(); }

  // `count` is at most size().
  void move_to(std::string& outbox, std::size_t count);

 private:
  std::deque<std::string> blocks_;
  std::size_t taken_ = 0;  // of the first block
  std::size_t kept_size_ = 0;
  std::string_view lent_;
};

}  // namespace provost
