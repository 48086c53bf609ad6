// The tenants' secrets, sealed at rest. Safe to use from many threads, but only the const methods
// may be called within a transaction.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "contract/identity.h"
#include "contract/secret_listing.h"
#include "control/secrets/redaction/secret_patterns.h"
#include "control/secrets/sealing_key.h"
#include "store/database.h"

namespace provost {

class AuditLog;
class WorkloadTokens;

// For each tenant. The bytes are limited because the index of all spellings is far larger than the
// values, and is made anew for each that is added.
struct ValueLimit {
  std::size_t count = 0;
  std::size_t bytes = 0;
};
inline constexpr ValueLimit secrets_limit{1000, 256 * kibibyte};
// The newest of those that were replaced or removed stay masked while the daemon lives.
inline constexpr ValueLimit former_values_limit{1000, 128 * kibibyte};
// So do the newest of those from Vault or minted, besides all that are in use.
inline constexpr ValueLimit remembered_values_limit{128, 32 * kibibyte};

struct OpenSecret {
  SecretRecord record;
  Secret value;  // empty unless it is stored
};

class SecretStore {
 public:
  SecretStore(Database& database, AuditLog& audit, std::string key_file,
              const WorkloadTokens& workload_tokens);

  // Takes in what other replicas have set or removed. Costs one query unless they have.
  void catch_up();

  // Neither touches the database after the first call for a tenant.
  // It finds an expired secret too, and throws for one that is damaged.
  std::optional<SecretRecord> find(const std::string& tenant, const std::string& name) const;
  // Every value of the tenant that this daemon knows: stored, read from Vault or minted. Null if
  // there is none.
  SharedPatterns patterns(const std::string& tenant) const;

  // The values that patterns() knows under these names.
  std::vector<NamedValue> values_of(const std::string& tenant,
                                    const std::set<std::string>& names) const;

  // Like find(), with the value. Null if there is no such secret. The pointer is the same until
  // the secret is set again.
  std::shared_ptr<const OpenSecret> open(const std::string& tenant, const std::string& name) const;

  // By tenant and name. With no tenant named, those of all.
  std::vector<ListedSecret> list(const std::optional<std::string>& tenant) const;
  std::vector<std::string> damaged_names(const std::string& tenant) const;

  // Both are audited. The request must name its tenant. remove() throws `not_found`.
  SecretRecord set(const Identity& caller, const SecretRequest& request);
  ListedSecret remove(const Identity& caller, const std::string& tenant, const std::string& name);

  // Adds a value that is not stored to the tenant's patterns. It stays there at least as long as
  // the result is held.
  std::shared_ptr<const Secret> remember(const std::string& tenant, const std::string& name,
                                         Secret value);

  // The source of the values of secrets that have a workload audience.
  const WorkloadTokens& workload_tokens() const { return workload_tokens_; }

  // The first set() makes it. Throws if it is lost.
  SealingKey sealing_key() const;
  // The same, but it makes the key if none was ever made.
  SealingKey key_for_sealing() const;

 private:
  struct Tenant;
  using SharedTenant = std::shared_ptr<const Tenant>;

  SharedTenant cached(const std::string& tenant) const;
  SharedTenant current(const std::string& tenant) const;
  Tenant load(const std::string& tenant) const;
  void reload(const std::string& tenant, std::int64_t news);
  void publish(const std::string& tenant, Tenant state);

  std::optional<SealingKey> find_key() const;

  Database& database_;
  AuditLog& audit_;
  std::string key_file_;
  const WorkloadTokens& workload_tokens_;

  std::mutex changing_;  // held while a tenant's next state is made; readers never wait for it
  mutable std::mutex mutex_;
  mutable std::map<std::string, SharedTenant> tenants_;
  mutable std::mutex making_key_;
  mutable std::mutex key_mutex_;
  mutable std::optional<SealingKey> key_;
};

}  // namespace provost
