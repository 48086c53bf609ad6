#include "execution/gateway/relay/decoding_budget.h"

#include "base/units.h"
#include "execution/gateway/relay/coding.h"

namespace provost {
namespace {

// The most that deflate can reach, so that no plain gzip body is ever taken for a bomb.
constexpr std::uint64_t largest_ratio = 1032;
constexpr std::uint64_t decoded_at_any_ratio = 32 * mebibyte;
constexpr std::uint64_t most_encoded = 16 * mebibyte;
constexpr std::uint64_t most_in_windows = 128 * mebibyte;

void spend(std::uint64_t& left, std::size_t size) {
  if (size > left) {
    throw UnreadableReply("its body expands too far when it is decoded");
  }
  left -= size;
}

}  // namespace

void DecodingBudget::renew(std::size_t piece_size) {
  decoded_left_ = decoded_at_any_ratio + (largest_ratio * piece_size);
  encoded_left_ = most_encoded;
}

void DecodingBudget::spend_on_decoded(std::size_t size) {
  spend(decoded_left_, size);
}

void DecodingBudget::spend_on_encoded(std::size_t size) {
  spend(encoded_left_, size);
}

void DecodingBudget::hold_window(std::size_t size) {
  windows_ += size;
  if (windows_ > most_in_windows) {
    throw UnreadableReply("the compressed replies on its connection need more than " +
                          format_size(most_in_windows) + " to decode");
  }
}

}  // namespace provost
