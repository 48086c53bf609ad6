// Rules out most of a text as the start of any pattern, while reading only every few bytes of it.
//
// It knows the hash of each q-gram in the first `window` bytes of each pattern. Wherever a pattern
// begins, one of those grams lies on a multiple of the stride, which is window - q + 1.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace provost {

class GramFilter {
 public:
  // No pattern is shorter than `window`, and `gram_size` is 8 at most.
  GramFilter(std::span<const std::string_view> patterns, std::size_t window, std::size_t gram_size);

  std::size_t stride() const { return stride_; }

  // A position at or after `from`, such that between the two no pattern's window begins, not even
  // one that the end of the text cuts short. One may begin in the `stride` bytes from there.
  std::size_t skip(std::string_view text, std::size_t from) const;

 private:
  std::size_t stride_;
  std::uint64_t gram_mask_ = 0;
  int hash_shift_ = 0;
  std::vector<std::uint64_t> bits_;
};

}  // namespace provost
