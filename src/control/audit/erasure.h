// Erases old payloads of the audit log. The chain stays whole, since it covers only their hashes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"
#include "control/audit/audit_log.h"

namespace provost {

// The sequence numbers after `after` of at most `limit` records that are older than `cutoff` and
// still have a payload, in order. It stops at the first that is too young.
std::vector<std::int64_t> erasable_payloads(Database& database, const std::string& tenant,
                                            std::int64_t after, Time cutoff, std::int64_t limit);

// Erases those from `first` to `last`, and appends the record without which the verifier would
// take that for tampering.
void erase_payloads(Transaction& transaction, AuditLog& audit, const std::string& tenant,
                    std::int64_t first, std::int64_t last);

}  // namespace provost
