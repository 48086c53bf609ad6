// The key that seals a home's secrets and withheld artifacts, with XChaCha20-Poly1305.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "control/secrets/secret.h"

namespace provost {

class SealingKey {
 public:
  // Nothing if there is no such file. Throws if it holds no key.
  static std::optional<SealingKey> read(const std::string& path);
  static SealingKey create(const std::string& path);
  // The text must be as hard to guess as a key.
  static SealingKey from_text(std::string_view text);

  // Text that gives the value back only with this key and the same `context`.
  std::string seal(std::string_view value, std::string_view context) const;
  std::optional<Secret> unseal(std::string_view sealed, std::string_view context) const;

  // 32 bytes that only this key gives for the text.
  std::string mark(std::string_view text) const;

  // A key of its own for sealed blobs.
  Secret stream_key() const;

 private:
  explicit SealingKey(Secret key) : key_(std::move(key)) {}

  Secret key_;
};

}  // namespace provost
