// Every version of the policy that has been in force, each with how it differs from the one before.
#pragma once

#include <vector>

#include "contract/network_report.h"
#include "control/audit/audit_log.h"
#include "control/policy/edition.h"

namespace provost {

// Records and audits the edition, unless it is the latest one already.
void note_policy(Database& database, AuditLog& audit, const PolicyEdition& edition);

// The latest 1,000, newest first.
std::vector<PolicyChange> policy_history(Database& database);

}  // namespace provost
