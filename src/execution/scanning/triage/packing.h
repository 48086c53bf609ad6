// Tells by its first bytes whether a file has to be unpacked before it can be scanned.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace provost {

enum class Packing : std::uint8_t {
  none,
  compressed,  // one stream, without a name
  tar,
  archive,  // of another format
};

inline constexpr std::size_t bytes_that_tell_packing = 512;

Packing packing_of(std::string_view first_bytes);

}  // namespace provost
