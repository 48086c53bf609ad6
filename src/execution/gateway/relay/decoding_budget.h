// What compressed replies may cost one connection, so that a bomb takes bounded time and memory.
#pragma once

#include <cstddef>
#include <cstdint>

namespace provost {

// The methods that spend throw UnreadableReply when too little is left.
class DecodingBudget {
 public:
  // For each piece that the relay is fed. What the last piece left over is lost.
  void renew(std::size_t piece_size);
  void spend_on_decoded(std::size_t size);
  void spend_on_encoded(std::size_t size);

  // Memory that decoders hold from one piece to the next. It counts as held even if this throws.
  void hold_window(std::size_t size);
  void release_window(std::size_t size) { windows_ -= size; }
  std::size_t held() const { return windows_; }

 private:
  std::uint64_t decoded_left_ = 0;
  std::uint64_t encoded_left_ = 0;
  std::uint64_t windows_ = 0;
};

}  // namespace provost
