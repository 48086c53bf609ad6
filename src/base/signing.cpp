#include "base/signing.h"

#include <algorithm>

#include <sodium.h>

#include "base/document.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"

namespace provost {
namespace {

json::object required_jwk_members(std::string_view raw) {
  return {{"crv", "Ed25519"}, {"kty", "OKP"}, {"x", to_base64url(raw)}};
}

std::string secret_from_seed(std::string_view seed) {
  if (seed.size() != SigningKey::seed_size) {
    throw Error("a signing key must be 32 bytes");
  }
  std::string public_part(crypto_sign_PUBLICKEYBYTES, '\0');
  std::string secret(crypto_sign_SECRETKEYBYTES, '\0');
  crypto_sign_seed_keypair(writable_bytes(public_part), writable_bytes(secret),
                           unsigned_bytes(seed));
  return secret;
}

PublicKey read_jwk(const Node& node) {
  const std::optional<Node> curve = node.find("crv");
  const std::optional<Node> point = node.find("x");
  if (!curve || !point || curve->text() != "Ed25519") {
    node.refuse("expected an Ed25519 public key");
  }
  return PublicKey(from_base64url(point->text()).value_or(""));
}

PublicKey read_pem(std::string_view text, const std::string& source) {
  // Every Ed25519 SubjectPublicKeyInfo starts with these 12 bytes (RFC 8410).
  constexpr std::string_view header = "MCowBQYDK2VwAyEA";
  for (const std::string& line : split(text, '\n')) {
    if (line.starts_with(header)) {
      return PublicKey(from_base64(trim(line).substr(header.size())).value_or(""));
    }
  }
  throw Error(ErrorKind::invalid, source + " holds no Ed25519 public key");
}

}  // namespace

PublicKey::PublicKey(std::string raw) : raw_(std::move(raw)) {
  if (sodium_init() < 0) {
    throw Error("cannot initialise libsodium");
  }
  if (raw_.size() != crypto_sign_PUBLICKEYBYTES) {
    throw Error(ErrorKind::invalid, "an Ed25519 public key must be 32 bytes");
  }
  Sha256 thumbprint;
  thumbprint.update(canonical_json(required_jwk_members(raw_)));
  id_ = to_base64url(thumbprint.raw_digest());
}

bool PublicKey::verifies(std::string_view message, std::string_view signature) const {
  return signature.size() == crypto_sign_BYTES &&
         crypto_sign_verify_detached(unsigned_bytes(signature), unsigned_bytes(message),
                                     message.size(), unsigned_bytes(raw_)) == 0;
}

SigningKey::SigningKey(std::string_view seed)
    : secret_(secret_from_seed(seed)), public_key_(secret_.substr(seed_size)) {}

SigningKey::~SigningKey() {
  sodium_memzero(secret_.data(), secret_.size());
}

std::string SigningKey::sign(std::string_view message) const {
  std::string signature(crypto_sign_BYTES, '\0');
  crypto_sign_detached(writable_bytes(signature), nullptr, unsigned_bytes(message), message.size(),
                       unsigned_bytes(secret_));
  return signature;
}

const PublicKey* find_key(const std::vector<PublicKey>& keys, std::string_view id) {
  const auto found = std::ranges::find(keys, id, &PublicKey::id);
  return found == keys.end() ? nullptr : &*found;
}

std::string to_jwks(const std::vector<PublicKey>& keys) {
  json::array list;
  for (const PublicKey& key : keys) {
    json::object jwk = required_jwk_members(key.raw());
    jwk["kid"] = key.id();
    jwk["alg"] = "EdDSA";
    jwk["use"] = "sig";
    list.push_back(std::move(jwk));
  }
  return json::serialize(json::object{{"keys", std::move(list)}});
}

std::vector<PublicKey> parse_public_keys(std::string_view text, const std::string& source) {
  if (trim(without_bom(text)).starts_with("-----BEGIN")) {
    return {read_pem(text, source)};
  }
  const Document document = json_document(text, source);
  const Node root(document);
  const std::optional<Node> list = root.find("keys");
  std::vector<PublicKey> keys;
  for (const Node& jwk : list ? list->items() : std::vector{root}) {
    keys.push_back(read_jwk(jwk));
  }
  return keys;
}

}  // namespace provost
