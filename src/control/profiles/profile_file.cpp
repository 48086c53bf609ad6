#include "control/profiles/profile_file.h"

#include <sodium.h>

#include "base/codec.h"
#include "base/encoding.h"
#include "base/ids.h"
#include "base/text.h"
#include "contract/validation.h"
#include "control/secrets/secret.h"

namespace provost {
namespace {

// It fixes the costs, so no file can make the daemon spend more.
constexpr std::string_view profile_file_format = "provost-profile/1";
constexpr unsigned passphrase_passes = 3;
constexpr std::size_t passphrase_memory = 64 * mebibyte;

constexpr std::size_t file_nonce_size = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES;
constexpr std::size_t file_tag_size = crypto_aead_xchacha20poly1305_ietf_ABYTES;

Secret key_of_passphrase(std::string_view passphrase, std::string_view salt) {
  std::string key(crypto_aead_xchacha20poly1305_ietf_KEYBYTES, '\0');
  if (sodium_init() < 0 || crypto_pwhash(writable_bytes(key), key.size(), passphrase.data(),
                                         passphrase.size(), unsigned_bytes(salt), passphrase_passes,
                                         passphrase_memory, crypto_pwhash_ALG_ARGON2ID13) != 0) {
    throw Error(ErrorKind::unavailable, "there is not enough memory to hash the passphrase");
  }
  return Secret(std::move(key));
}

Secret decrypt_profile_file(const ProfileExport& file, std::string_view passphrase) {
  const std::string salt = from_base64(file.salt).value_or("");
  const std::string bytes = from_base64(file.sealed).value_or("");
  if (salt.size() != crypto_pwhash_SALTBYTES || bytes.size() < file_nonce_size + file_tag_size) {
    refuse_input("the profile's file is damaged");
  }
  const std::string_view cipher = std::string_view(bytes).substr(file_nonce_size);
  std::string text(cipher.size() - file_tag_size, '\0');
  if (crypto_aead_xchacha20poly1305_ietf_decrypt(
          writable_bytes(text), nullptr, nullptr, unsigned_bytes(cipher), cipher.size(),
          unsigned_bytes(profile_file_format), profile_file_format.size(), unsigned_bytes(bytes),
          unsigned_bytes(key_of_passphrase(passphrase, salt).reveal())) != 0) {
    refuse_input("the passphrase is wrong, or the profile's file was altered");
  }
  return Secret(std::move(text));
}

}  // namespace

ProfileExport seal_profile_file(const PortableProfile& profile, std::string_view passphrase) {
  const Secret text(to_json_text(profile.binding) + "\n" + write_profile_state(profile.state));
  const std::string salt = random_bytes(crypto_pwhash_SALTBYTES);
  const std::string nonce = random_bytes(file_nonce_size);
  std::string cipher(text.reveal().size() + file_tag_size, '\0');
  crypto_aead_xchacha20poly1305_ietf_encrypt(
      writable_bytes(cipher), nullptr, unsigned_bytes(text.reveal()), text.reveal().size(),
      unsigned_bytes(profile_file_format), profile_file_format.size(), nullptr,
      unsigned_bytes(nonce), unsigned_bytes(key_of_passphrase(passphrase, salt).reveal()));
  return {std::string(profile_file_format), to_base64(salt), to_base64(nonce + cipher)};
}

PortableProfile open_profile_file(const ProfileExport& file, std::string_view passphrase) {
  if (file.format != profile_file_format) {
    throw Error(ErrorKind::unsupported, "the file has the format " + in_backticks(file.format) +
                                            ", and this version reads only " +
                                            in_backticks(profile_file_format));
  }
  const Secret secret = decrypt_profile_file(file, passphrase);
  const std::string_view text = secret.reveal();
  const std::size_t line_end = std::min(text.find('\n'), text.size());
  PortableProfile profile{from_json_text<ProfileBinding>(text.substr(0, line_end),
                                                         "the profile's binding", Keys::strict),
                          read_profile_state(text.substr(line_end))};
  validate_profile_binding(profile.binding);
  return profile;
}

}  // namespace provost
