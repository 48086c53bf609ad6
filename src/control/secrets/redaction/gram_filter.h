// Rules out most of a text as the start of any pattern, while reading only every few bytes of it.
//
// It knows the hash of each q-gram in the first `window` bytes of each pattern. Wherever a pattern
// begins, one of those grams lies on a multiple of the stride, which is window - q + 1.
// Where that is short and the patterns are few, it compares 16 positions at once with their first
// bytes instead.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace provost {

class GramFilter {
 public:
  // The patterns are sorted. None is shorter than `window`, which is 4 at least.
  // `gram_size` is 8 at most.
  GramFilter(std::span<const std::string_view> patterns, std::size_t window, std::size_t gram_size);

  std::size_t stride() const { return stride_; }

  // A position at or after `from`, such that between the two no pattern's window begins, not even
  // one that the end of the text cuts short. One may begin in the `stride` bytes from there.
  std::size_t skip(std::string_view text, std::size_t from) const;

 private:
  using Lanes [[gnu::vector_size(16)]] = char;
  // Each of a pattern's first four bytes, in all lanes.
  struct Beginning {
    Lanes first, second, third, fourth;
  };

  std::size_t skip_by_hashing(std::string_view text, std::size_t from) const;
  std::size_t skip_by_comparing(std::string_view text, std::size_t from) const;

  std::size_t stride_;
  std::uint64_t gram_mask_ = 0;
  int hash_shift_ = 0;
  std::vector<std::uint64_t> bits_;
  std::vector<Beginning> beginnings_;  // empty if hashing is faster
};

}  // namespace provost
