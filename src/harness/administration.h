// Who may call, and with which secrets. The owner manages the tokens and secrets of every tenant,
// and an admin those of their own; anybody else gets `forbidden`. Every change is audited. Safe to
// call from many threads.
#pragma once

#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <vector>

#include "contract/artifact.h"
#include "contract/secret_listing.h"
#include "contract/tenant.h"
#include "contract/token.h"
#include "harness/sign_in/sign_in.h"
#include "harness/withdrawal.h"

namespace provost {

class Harness;
struct OperatorSettings;
struct Services;

bool is_administrator(const Identity& caller);

// While config.yaml is bad, the last good ones. Its mistakes are not for strangers to read, and
// must keep nobody from signing in to stop agents.
std::shared_ptr<const OperatorSettings> latest_settings(Services& services);

class Administration {
 public:
  // Ends the work that an earlier daemon had withdrawn and not ended. Without a harness, there is
  // no work to end.
  explicit Administration(Services& services, Harness* harness = nullptr);

  // Nothing for a token that is unknown, expired or revoked. Throws `forbidden` for an agent of a
  // stopped tenant. It may also be an ID token.
  std::optional<Identity> authenticate(std::string_view token);

  SignIn& sign_in() { return sign_in_; }

  // These two are for anybody.
  CallerReport describe_caller(const Identity& caller) const;
  IssuedToken delegate(const Identity& caller, const DelegationRequest& request);

  // The discovery document of workload tokens. Throws `not_found` if they have no issuer.
  std::string describe_issuer() const;

  IssuedToken create_token(const Identity& caller, const TokenRequest& request);

  // With no tenant named, all that the caller manages.
  std::vector<TokenRecord> list_tokens(const Identity& caller,
                                       const std::optional<std::string>& tenant = {}) const;

  // With those delegated from it, and returns when their work has ended. A token's holder may
  // revoke what stems from it. Safe to repeat. Throws `not_found`, also for another tenant's token.
  TokenRecord revoke_token(const Identity& caller, const std::string& token_id);

  // Another tenant than an admin's own throws `not_found`. Both changes are safe to repeat.
  std::vector<TenantRecord> list_tenants(const Identity& caller) const;
  StoppedTenant stop_tenant(const Identity& caller, const std::string& tenant,
                            const StopRequest& request);
  TenantRecord resume_tenant(const Identity& caller, const std::string& tenant);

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
  EndedWork end_work(const Withdrawal& withdrawal);

  Services& services_;
  Harness* harness_;
  SignIn sign_in_{services_};
  std::shared_mutex resuming_;  // a stop must not end work that began after a resume
  std::optional<ExpiryWatch> expiries_;
};

}  // namespace provost
