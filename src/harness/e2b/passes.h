// The access tokens that E2B's clients send in place of their API key. A pass stands for one API
// token at one object, such as a sandbox, and is worth nothing once that token is. None is stored.
// Safe to use from many threads.
#pragma once

#include <string>
#include <string_view>

#include "contract/identity.h"
#include "control/secrets/sealing_key.h"

namespace provost {
struct Services;
}

namespace provost::e2b {

// Throws `forbidden` for a caller who has no token.
const std::string& token_id_of(const Identity& caller);

// In constant time.
bool is_same_secret(std::string_view left, std::string_view right);

class Passes {
 public:
  // Makes the key if it is missing. Clients then have to connect again.
  Passes(Services& services, const std::string& key_file);

  // `object` names its kind too, as in "sandbox ID".
  std::string issue(const std::string& token_id, std::string_view object) const;
  // Throws `unauthenticated`, or `forbidden` for an agent of a stopped tenant.
  Identity redeem(std::string_view pass, std::string_view object) const;

  // 64 hex digits that only this home can work out. No `purpose` gives those of another.
  std::string derive(std::string_view purpose, std::string_view text) const;

 private:
  Services& services_;
  SealingKey key_;
};

}  // namespace provost::e2b
