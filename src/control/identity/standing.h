// Whether an identity that was stored earlier may still act, and the record of stopped tenants.
// Safe to use from many threads. The const methods may be called within a transaction.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "contract/tenant.h"
#include "control/identity/tokens.h"
#include "control/policy/prohibitions.h"

namespace provost {

class Standing {
 public:
  // With `is_shared`, others change the records too, so it keeps none in memory.
  Standing(Database& database, const Tokens& tokens, bool is_shared = false);

  // Its token, or one that it was delegated from, is revoked or has expired, or it is an agent of a
  // stopped tenant.
  std::optional<Prohibition> object_to(const Identity& identity) const;
  // Whether its work must end too. Expiry ends only that of a delegated token.
  std::optional<Prohibition> find_withdrawal(const Identity& identity) const;

  // Without `stopped_at` unless it is stopped.
  TenantRecord tenant(const std::string& name) const;
  static void save(Transaction& transaction, const TenantRecord& tenant);

  // Commits a transaction that revokes tokens or saves a tenant. No later transaction gets an
  // answer from before it.
  void commit(Transaction& transaction);

 private:
  struct Lifetime {
    bool is_revoked = false;
    Time end;
  };

  std::optional<Prohibition> judge(const Identity& identity, Time at) const;
  Lifetime lifetime_of(const std::string& token_id) const;
  std::optional<Lifetime> read_lifetime(const std::string& token_id) const;
  TenantRecord read_tenant(const std::string& name) const;

  Database& database_;
  const Tokens& tokens_;
  const bool is_shared_;
  mutable std::mutex mutex_;  // also held while the database is read, so that nothing stale is kept
  mutable std::map<std::string, Lifetime> lifetimes_;
  mutable std::map<std::string, TenantRecord> tenants_;
};

}  // namespace provost
