// Who may call, and with which secrets. The owner manages the tokens and secrets of every tenant,
// and an admin those of their own; anybody else gets `forbidden`. Every change is audited. Safe to
// call from many threads.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "contract/artifact.h"
#include "contract/secret_listing.h"
#include "contract/token.h"

namespace provost {

struct Services;

bool is_administrator(const Identity& caller);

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

  // Only the owner may name a place in Vault, since the token that reads it is the operator's.
  SecretRecord set_secret(const Identity& caller, SecretRequest request);
  ListedSecret remove_secret(const Identity& caller, const std::optional<std::string>& tenant,
                             const std::string& name);

  // With no tenant named, all that the caller manages.
  std::vector<ListedSecret> list_secrets(const Identity& caller,
                                         const std::optional<std::string>& tenant = {}) const;
  // For anybody, of their own tenant.
  std::vector<SecretOutline> outline_secrets(const Identity& caller,
                                             const std::optional<std::string>& tenant = {}) const;

  // Lets a withheld artifact of the caller's tenant be read like any other. Safe to repeat. Throws
  // `conflict` for one that was never withheld.
  Artifact release_artifact(const Identity& caller, const std::string& artifact_id);

 private:
  Services& services_;
};

}  // namespace provost
