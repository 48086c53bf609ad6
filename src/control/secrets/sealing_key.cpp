#include "control/secrets/sealing_key.h"

#include <cstdint>
#include <utility>

#include <sodium.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/text.h"

namespace provost {
namespace {

// Both the key file and a sealed value are this, and base64.
constexpr std::string_view version_mark = "v1:";
constexpr std::size_t nonce_size = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES;
constexpr std::size_t tag_size = crypto_aead_xchacha20poly1305_ietf_ABYTES;

enum class Purpose : std::uint8_t { values = 1, streams = 2, marks = 3 };

std::string encode(std::string_view bytes) {
  return std::string(version_mark) + to_base64(bytes);
}

std::string decode(std::string_view text) {
  return text.starts_with(version_mark) ? from_base64(text.substr(version_mark.size())).value_or("")
                                        : "";
}

Secret derive(const Secret& key, Purpose purpose) {
  if (sodium_init() < 0) {
    throw Error("cannot start libsodium");
  }
  std::string derived(crypto_aead_xchacha20poly1305_ietf_KEYBYTES, '\0');
  crypto_kdf_derive_from_key(writable_bytes(derived), derived.size(),
                             static_cast<std::uint64_t>(purpose), "provost1",
                             unsigned_bytes(key.reveal()));
  return Secret(std::move(derived));
}

}  // namespace

std::optional<SealingKey> SealingKey::read(const std::string& path) {
  std::optional<std::string> text = read_file_if_present(path);
  if (!text) {
    return std::nullopt;
  }
  Secret key(decode(trim(Secret(std::move(*text)).reveal())));
  if (key.reveal().size() != crypto_kdf_KEYBYTES) {
    throw Error(path + " holds no sealing key; restore it from a backup and restart the daemon");
  }
  return SealingKey(std::move(key));
}

SealingKey SealingKey::create(const std::string& path) {
  Secret key(random_bytes(crypto_kdf_KEYBYTES));
  replace_file_durably(path, Secret(encode(key.reveal()) + "\n").reveal());
  return SealingKey(std::move(key));
}

SealingKey SealingKey::from_text(std::string_view text) {
  std::string key(crypto_kdf_KEYBYTES, '\0');
  crypto_hash_sha256(writable_bytes(key), unsigned_bytes(text), text.size());
  return SealingKey(Secret(std::move(key)));
}

std::string SealingKey::seal(std::string_view value, std::string_view context) const {
  const std::string nonce = random_bytes(nonce_size);
  std::string sealed(value.size() + tag_size, '\0');
  crypto_aead_xchacha20poly1305_ietf_encrypt(
      writable_bytes(sealed), nullptr, unsigned_bytes(value), value.size(), unsigned_bytes(context),
      context.size(), nullptr, unsigned_bytes(nonce),
      unsigned_bytes(derive(key_, Purpose::values).reveal()));
  return encode(nonce + sealed);
}

std::optional<Secret> SealingKey::unseal(std::string_view sealed, std::string_view context) const {
  const std::string bytes = decode(sealed);
  if (bytes.size() < nonce_size + tag_size) {
    return std::nullopt;
  }
  const std::string_view cipher = std::string_view(bytes).substr(nonce_size);
  std::string value(cipher.size() - tag_size, '\0');
  const int failure = crypto_aead_xchacha20poly1305_ietf_decrypt(
      writable_bytes(value), nullptr, nullptr, unsigned_bytes(cipher), cipher.size(),
      unsigned_bytes(context), context.size(), unsigned_bytes(bytes),
      unsigned_bytes(derive(key_, Purpose::values).reveal()));
  return failure == 0 ? std::optional(Secret(std::move(value))) : std::nullopt;
}

std::string SealingKey::mark(std::string_view text) const {
  std::string mark(crypto_auth_BYTES, '\0');
  crypto_auth(writable_bytes(mark), unsigned_bytes(text), text.size(),
              unsigned_bytes(derive(key_, Purpose::marks).reveal()));
  return mark;
}

Secret SealingKey::stream_key() const {
  return derive(key_, Purpose::streams);
}

}  // namespace provost
