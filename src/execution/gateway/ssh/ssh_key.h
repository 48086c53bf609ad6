// An Ed25519, ECDSA or RSA key, with SSH's encodings of keys and signatures (RFC 8709, 5656 and
// 8332). The cryptography is OpenSSL's.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "execution/gateway/ssh/ssh_wire.h"

struct evp_pkey_st;  // NOLINT(readability-identifier-naming): OpenSSL's name

namespace provost {

class SshKey {
 public:
  // All three throw `invalid` for what is no key of a supported type and size.
  // Of a certificate it takes the key and ignores the rest.
  static SshKey from_public_blob(std::string_view blob);
  // The type and the fields, as an agent is given them.
  static SshKey from_private_fields(SshReader& fields);
  // Owns `key` from here on.
  explicit SshKey(evp_pkey_st* key);

  const std::string& public_blob() const { return public_blob_; }

  // The key's type, but for RSA "rsa-sha2-256" or "rsa-sha2-512": SHA-1 is never used.
  bool has_algorithm(std::string_view algorithm) const;
  std::string_view strongest_algorithm() const;

  // Needs a private key, and an algorithm that it has.
  std::string sign(std::string_view algorithm, std::string_view data) const;
  // Throws `invalid` if the signature is malformed.
  bool verifies(std::string_view signature_blob, std::string_view data) const;

 private:
  std::shared_ptr<evp_pkey_st> key_;
  std::string type_;
  std::string public_blob_;
};

}  // namespace provost
