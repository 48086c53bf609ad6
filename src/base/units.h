// Durations and sizes as people write them: 30s, 1h30m, 512M, 2GiB.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/time.h"

namespace provost {

inline constexpr std::uint64_t kibibyte = 1024;
inline constexpr std::uint64_t mebibyte = 1024 * kibibyte;
inline constexpr std::uint64_t gibibyte = 1024 * mebibyte;

// Units are ms, s, m, h and d; a bare number is seconds. Throws `invalid`.
Duration parse_duration(std::string_view text);

// K, M, G and T are powers of 1024, with or without B or iB; a bare number is bytes.
// Throws `invalid`.
std::uint64_t parse_size(std::string_view text);

std::string format_duration(Duration duration);
std::string format_size(std::uint64_t bytes);

}  // namespace provost
