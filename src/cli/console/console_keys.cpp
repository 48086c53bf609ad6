#include "cli/console/console_keys.h"

#include "base/encoding.h"
#include "base/hash.h"
#include "base/ids.h"

namespace provost::cli {

std::string ConsoleKeys::make_code(Instant present) {
  std::string code = to_hex(random_bytes(16));
  const std::scoped_lock lock(mutex_);
  std::erase_if(codes_, [&](const auto& entry) { return entry.second <= present; });
  codes_[sha256(code)] = present + code_lifetime;
  return code;
}

std::optional<std::string> ConsoleKeys::redeem(std::string_view code, Instant present) {
  const std::scoped_lock lock(mutex_);
  const auto entry = codes_.extract(sha256(code));
  if (!entry || entry.mapped() <= present) {
    return std::nullopt;
  }
  std::string key = to_hex(random_bytes(32));
  keys_.insert(sha256(key));
  return key;
}

bool ConsoleKeys::accepts(std::string_view key) const {
  const std::scoped_lock lock(mutex_);
  return keys_.contains(sha256(key));
}

void ConsoleKeys::forget(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  keys_.erase(sha256(key));
}

}  // namespace provost::cli
