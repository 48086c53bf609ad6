// Ed25519 signatures. A key's id is its JWK thumbprint (RFC 7638).
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace provost {

class PublicKey {
 public:
  // Throws `invalid` unless `raw` is 32 bytes.
  explicit PublicKey(std::string raw);

  const std::string& raw() const { return raw_; }
  const std::string& id() const { return id_; }
  bool verifies(std::string_view message, std::string_view signature) const;

 private:
  std::string raw_;
  std::string id_;
};

class SigningKey {
 public:
  static constexpr std::size_t seed_size = 32;

  explicit SigningKey(std::string_view seed);
  SigningKey(SigningKey&&) = default;
  SigningKey& operator=(SigningKey&&) = delete;
  ~SigningKey();

  const PublicKey& public_key() const { return public_key_; }
  std::string sign(std::string_view message) const;

 private:
  std::string secret_;
  PublicKey public_key_;
};

// Null if no key has this id.
const PublicKey* find_key(const std::vector<PublicKey>& keys, std::string_view id);

// A JWK Set (RFC 8037).
std::string to_jwks(const std::vector<PublicKey>& keys);

// Reads a JWK Set, one JWK, or a PEM public key. `source` names the text in errors.
std::vector<PublicKey> parse_public_keys(std::string_view text, const std::string& source);

}  // namespace provost
