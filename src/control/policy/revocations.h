// The tickets that were withdrawn, by nonce.
#pragma once

#include <string>

#include "contract/identity.h"
#include "control/audit/audit_log.h"

namespace provost {

class Revocations {
 public:
  Revocations(Database& database, AuditLog& audit) : database_(database), audit_(audit) {}

  // Within the caller's tenant. Audited, unless it was revoked already. Throws `invalid` for text
  // that cannot be a nonce.
  void revoke(Transaction& transaction, const Identity& caller, const std::string& nonce);

  bool is_revoked(const std::string& tenant, const std::string& nonce) const;

 private:
  Database& database_;
  AuditLog& audit_;
};

}  // namespace provost
