#include "control/secrets/redaction/gram_filter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace provost {
namespace {

// A Bloom filter with two multiplicative hashes. Each picks a word and two bits in it, so that one
// load and one predictable branch settle nearly every probe.
constexpr std::uint64_t first_factor = 0x9e3779b97f4a7c15;
constexpr std::uint64_t second_factor = 0xd6e8feb86659fd93;
constexpr std::size_t fewest_words = 1024;

constexpr std::size_t prefetch_distance = 1024;

unsigned first_bit(std::uint64_t hash) {
  return (hash >> 32) % 64;
}

unsigned second_bit(std::uint64_t hash) {
  return (hash >> 38) % 64;
}

std::vector<std::string_view> distinct_prefixes(std::span<const std::string_view> patterns,
                                                std::size_t size) {
  std::vector<std::string_view> prefixes;
  for (const std::string_view pattern : patterns) {
    if (prefixes.empty() || !pattern.starts_with(prefixes.back())) {
      prefixes.push_back(pattern.substr(0, size));
    }
  }
  return prefixes;
}

template <class Value>
Value load(const void* bytes) {
  Value value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

}  // namespace

GramFilter::GramFilter(std::span<const std::string_view> patterns, std::size_t window,
                       std::size_t gram_size)
    : stride_(window - gram_size + 1) {
  std::memset(&gram_mask_, 0xff, gram_size);
  const auto windows = distinct_prefixes(patterns, window);
  bits_.resize(std::bit_ceil(std::max(windows.size() * stride_, fewest_words)));
  hash_shift_ = 64 - std::countr_zero(bits_.size());
  for (const std::string_view bytes : windows) {
    for (std::size_t offset = 0; offset < stride_; ++offset) {
      std::uint64_t gram = 0;
      std::memcpy(&gram, &bytes[offset], gram_size);
      for (const std::uint64_t hash : {gram * first_factor, gram * second_factor}) {
        bits_[hash >> hash_shift_] |= (1ULL << first_bit(hash)) | (1ULL << second_bit(hash));
      }
    }
  }
  // Comparing all lanes with one beginning costs about half as much as a probe.
  const auto beginnings = distinct_prefixes(patterns, 4);
  if (stride_ < sizeof(Lanes) / 2 && beginnings.size() * stride_ <= 2 * sizeof(Lanes)) {
    for (const std::string_view bytes : beginnings) {
      const Lanes zero{};
      beginnings_.push_back({zero + bytes[0], zero + bytes[1], zero + bytes[2], zero + bytes[3]});
    }
  }
}

std::size_t GramFilter::skip(std::string_view text, std::size_t from) const {
  return beginnings_.empty() ? skip_by_hashing(text, from) : skip_by_comparing(text, from);
}

std::size_t GramFilter::skip_by_hashing(std::string_view text, std::size_t from) const {
  const std::uint64_t* const bits = bits_.data();
  const auto has = [&](std::uint64_t hash) {
    const std::uint64_t word = bits[hash >> hash_shift_];
    return ((word >> first_bit(hash)) & (word >> second_bit(hash)) & 1) != 0;
  };
  std::size_t probe = from + stride_ - 1;
  for (; probe + sizeof(std::uint64_t) <= text.size(); probe += stride_) {
    // Without this, a text that is not in the cache takes half as long again.
    __builtin_prefetch(text.data() + std::min(probe + prefetch_distance, text.size()));
    const auto gram = load<std::uint64_t>(text.data() + probe) & gram_mask_;
    if (has(gram * first_factor)) [[unlikely]] {
      if (has(gram * second_factor)) {
        break;
      }
    }
  }
  return probe - (stride_ - 1);
}

std::size_t GramFilter::skip_by_comparing(std::string_view text, std::size_t from) const {
  for (; from + 3 + sizeof(Lanes) <= text.size(); from += sizeof(Lanes)) {
    const char* const bytes = text.data() + from;
    const Beginning here{load<Lanes>(bytes), load<Lanes>(bytes + 1), load<Lanes>(bytes + 2),
                         load<Lanes>(bytes + 3)};
    Lanes hits{};
    for (const Beginning& beginning : beginnings_) {
      hits |= (here.first == beginning.first) & (here.second == beginning.second) &
              (here.third == beginning.third) & (here.fourth == beginning.fourth);
    }
    const auto halves = load<std::array<std::uint64_t, 2>>(&hits);
    if ((halves[0] | halves[1]) != 0) [[unlikely]] {
      const auto lanes = load<std::array<unsigned char, sizeof(Lanes)>>(&hits);
      return from + (std::ranges::find(lanes, 0xff) - lanes.begin());
    }
  }
  return skip_by_hashing(text, from);
}

}  // namespace provost
