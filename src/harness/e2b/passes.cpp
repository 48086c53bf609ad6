#include "harness/e2b/passes.h"

#include <sodium.h>

#include "base/encoding.h"
#include "harness/services.h"

namespace provost::e2b {
namespace {

SealingKey open_key(const std::string& path) {
  std::optional<SealingKey> key = SealingKey::read(path);
  return key ? std::move(*key) : SealingKey::create(path);
}

}  // namespace

const std::string& token_id_of(const Identity& caller) {
  if (caller.token_ids.empty()) {
    throw Error(ErrorKind::forbidden,
                "the E2B API needs a token; `provost token create` makes one");
  }
  return caller.token_ids.back();
}

bool is_same_secret(std::string_view left, std::string_view right) {
  return left.size() == right.size() && sodium_memcmp(left.data(), right.data(), left.size()) == 0;
}

Passes::Passes(Services& services, const std::string& key_file)
    : services_(services), key_(open_key(key_file)) {}

std::string Passes::issue(const std::string& token_id, std::string_view object) const {
  return token_id + "." + derive("pass", token_id + "." + std::string(object));
}

Identity Passes::redeem(std::string_view pass, std::string_view object) const {
  const std::string token_id(pass.substr(0, pass.find('.')));
  if (!is_same_secret(pass, issue(token_id, object))) {
    throw Error(ErrorKind::unauthenticated,
                "the access token is missing, or is for something else");
  }
  std::optional<Identity> holder = services_.tokens.holder_of(token_id, now());
  if (!holder) {
    throw Error(ErrorKind::unauthenticated,
                "the API key that this access token stems from has expired or is revoked");
  }
  if (const std::optional<Prohibition> objection = services_.standing.object_to(*holder)) {
    throw Error(ErrorKind::forbidden, objection->reason);
  }
  return std::move(*holder);
}

std::string Passes::derive(std::string_view purpose, std::string_view text) const {
  return to_hex(key_.mark(std::string(purpose) + '\0' + std::string(text)));
}

}  // namespace provost::e2b
