// The approvals in the database. One is open from its making until it has been used, or no longer
// can be.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contract/approval.h"
#include "control/audit/audit_log.h"

namespace provost {

inline constexpr std::size_t most_open_approvals = 200;  // of one user with all their agents

// Stores it, and audits `event` with these details besides its own. Throws `unavailable` for a new
// one beyond the limit.
void save_approval(Transaction& transaction, AuditLog& audit, const Approval& approval,
                   const std::string& event, AuditDetails details = {});

std::optional<Approval> find_approval(Reader& reader, const std::string& tenant,
                                      const std::string& approval_id);
// Those that were made for an operation, or used by it.
std::vector<Approval> approvals_of_operation(Reader& reader, const std::string& tenant,
                                             const std::string& operation_id);
std::vector<Approval> open_approvals_for(Reader& reader, const Identity& caller,
                                         const std::string& binding);
// Of every tenant.
std::vector<Approval> open_approvals(Reader& reader);

// With a subject, only that one's.
std::vector<Approval> list_approvals(Reader& reader, const std::string& tenant,
                                     const std::optional<std::string>& subject,
                                     const ApprovalFilter& filter);

// Those that were closed before this time, as RFC 3339 has it, and belong to no operation.
void delete_unused_approvals(Transaction& transaction, const std::string& before);

}  // namespace provost
