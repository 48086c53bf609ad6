// The API tokens. Only their hashes are stored.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contract/token.h"
#include "control/audit/audit_log.h"
#include "store/database.h"

namespace provost {

inline constexpr std::size_t deepest_delegation = 8;
// Of the tokens that stem from one, and are neither revoked nor expired.
inline constexpr std::size_t most_delegated_tokens = 256;
inline constexpr Duration default_delegation_ttl = std::chrono::hours(1);

class Tokens {
 public:
  explicit Tokens(Database& database) : database_(database) {}

  // Throws `invalid` for a bad name or lifetime, and for the role `owner`.
  static IssuedToken create(Transaction& transaction, const Identity& issuer,
                            const TokenRequest& request, Time at);

  // Throws `forbidden` for more than the parent has, and `conflict` for a name that is another's.
  static IssuedToken delegate(Transaction& transaction, const Identity& parent,
                              const DelegationRequest& request, Time at);

  // For a person whom the identity provider has confirmed. Nothing else sets `signed_in`.
  static IssuedToken create_for_person(Transaction& transaction, Identity person, Time at,
                                       Time expires_at);
  // Gives an ID token a record, so that it can be revoked and delegated from like any token. `key`
  // stands for the ID token, and authenticates nobody.
  static TokenRecord enrol_id_token(Transaction& transaction, std::string_view key, Identity person,
                                    Time at, Time expires_at);
  std::optional<TokenRecord> find_id_token(std::string_view key) const;

  // With all that were delegated from it. Returns those that this changed.
  static std::vector<TokenRecord> revoke(Transaction& transaction, const TokenRecord& token,
                                         Time at);

  // Nothing for a token that is unknown, expired or revoked.
  std::optional<Identity> authenticate(std::string_view token, Time at) const;
  // The same, for whoever has proved in another way that they hold it.
  std::optional<Identity> holder_of(const std::string& token_id, Time at) const;

  std::optional<TokenRecord> find(const std::string& token_id) const;
  // Oldest first; of every tenant if none is named.
  std::vector<TokenRecord> list(const std::optional<std::string>& tenant) const;

 private:
  Database& database_;
};

// For the audit log: who did something to the token, and who acts for whom with it.
AuditDetails describe_token(const Identity& caller, const TokenRecord& token);

}  // namespace provost
