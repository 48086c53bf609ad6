#include "control/secrets/redaction/gram_filter.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace provost {
namespace {

// A Bloom filter with two multiplicative hashes. The second is needed only where the first hits.
constexpr std::uint64_t first_factor = 0x9e3779b97f4a7c15;
constexpr std::uint64_t second_factor = 0xd6e8feb86659fd93;
constexpr std::size_t fewest_words = 1024;

}  // namespace

GramFilter::GramFilter(std::span<const std::string_view> patterns, std::size_t window,
                       std::size_t gram_size)
    : stride_(window - gram_size + 1) {
  std::memset(&gram_mask_, 0xff, gram_size);
  std::vector<std::string_view> windows;
  for (const std::string_view pattern : patterns) {
    if (windows.empty() || !pattern.starts_with(windows.back())) {
      windows.push_back(pattern.substr(0, window));
    }
  }
  // A word for each gram leaves at most one bit in 32 set.
  bits_.resize(std::bit_ceil(std::max(windows.size() * stride_, fewest_words)));
  hash_shift_ = 64 - std::countr_zero(bits_.size() * 64);
  for (const std::string_view bytes : windows) {
    for (std::size_t offset = 0; offset < stride_; ++offset) {
      std::uint64_t gram = 0;
      std::memcpy(&gram, &bytes[offset], gram_size);
      for (const std::uint64_t factor : {first_factor, second_factor}) {
        const std::uint64_t bit = (gram * factor) >> hash_shift_;
        bits_[bit / 64] |= std::uint64_t{1} << (bit % 64);
      }
    }
  }
}

std::size_t GramFilter::skip(std::string_view text, std::size_t from) const {
  const std::uint64_t* const bits = bits_.data();
  const char* const bytes = text.data();
  const std::size_t size = text.size();
  const auto has = [&](std::uint64_t hash) {
    const std::uint64_t bit = hash >> hash_shift_;
    return ((bits[bit / 64] >> (bit % 64)) & 1) != 0;
  };
  std::size_t probe = from + stride_ - 1;
  for (; probe + sizeof(std::uint64_t) <= size; probe += stride_) {
    std::uint64_t gram = 0;
    std::memcpy(&gram, bytes + probe, sizeof gram);
    gram &= gram_mask_;
    if (has(gram * first_factor) && has(gram * second_factor)) [[unlikely]] {
      break;
    }
  }
  return probe - (stride_ - 1);
}

}  // namespace provost
