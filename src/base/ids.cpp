#include "base/ids.h"

#include <sys/random.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/time.h"

namespace provost {

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  for (std::size_t filled = 0; filled < count;) {
    const auto call = [&] { return getrandom(&bytes[filled], count - filled, 0); };
    filled += check_call(retry_interrupted(call), "get random bytes");
  }
  return bytes;
}

std::string new_id(std::string_view prefix) {
  const auto milliseconds = std::chrono::floor<Duration>(now().time_since_epoch()).count();
  std::string bytes;
  for (int shift = 40; shift >= 0; shift -= 8) {
    bytes += static_cast<char>(milliseconds >> shift);
  }
  return std::string(prefix) + "_" + to_hex(bytes + random_bytes(8));
}

}  // namespace provost
