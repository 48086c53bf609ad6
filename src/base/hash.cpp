#include "base/hash.h"

// The EVP interface would link all of OpenSSL's providers into the static programs and load them
// at first use. The 1.1 interface runs the same assembly code without that.
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

#include "base/encoding.h"

namespace provost {

Sha256::Sha256() : state_(std::make_unique<SHA256_CTX>()) {
  SHA256_Init(state_.get());
}

Sha256::Sha256(Sha256&&) noexcept = default;
Sha256& Sha256::operator=(Sha256&&) noexcept = default;
Sha256::~Sha256() = default;

void Sha256::update(std::string_view bytes) {
  SHA256_Update(state_.get(), bytes.data(), bytes.size());
}

std::string Sha256::hash() const {
  return "sha256:" + to_hex(raw_digest());
}

std::string Sha256::raw_digest() const {
  SHA256_CTX copy = *state_;
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256_Final(writable_bytes(digest), &copy);
  return digest;
}

std::string sha256(std::string_view bytes) {
  Sha256 hasher;
  hasher.update(bytes);
  return hasher.hash();
}

}  // namespace provost
