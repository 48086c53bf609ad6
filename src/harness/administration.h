// Who may call. The owner manages the tokens of every tenant, and an admin those of their own;
// anybody else gets `forbidden`. Every change is audited. Safe to call from many threads.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "contract/token.h"

namespace provost {

struct Services;

class Administration {
 public:
  explicit Administration(Services& services) : services_(services) {}

  // Nothing for a token that is unknown, expired or revoked.
  std::optional<Identity> authenticate(std::string_view token) const;

  IssuedToken create_token(const Identity& caller, const TokenRequest& request);

  // With no tenant named, all that the caller manages.
  std::vector<TokenRecord> list_tokens(const Identity& caller,
                                       const std::optional<std::string>& tenant = {}) const;

  // Safe to repeat. Throws `not_found`, also for another tenant's token.
  TokenRecord revoke_token(const Identity& caller, const std::string& token_id);

 private:
  Services& services_;
};

}  // namespace provost
