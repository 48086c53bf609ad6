// The tenants' secrets, sealed at rest. Safe to use from many threads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contract/secret.h"
#include "control/secrets/redaction/secret_patterns.h"
#include "store/database.h"

namespace provost {

class SecretStore {
 public:
  // Neither touches the database after the first call for a tenant.
  std::optional<SecretRecord> find(const std::string& tenant, const std::string& name) const;
  // Every value of the tenant that this daemon knows: stored, read from Vault or minted. Null if
  // there is none.
  SharedPatterns patterns(const std::string& tenant) const;
};

}  // namespace provost
