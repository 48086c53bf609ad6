// What takes a yes back before it has had its effect. All may be called within a transaction.
#pragma once

#include <optional>
#include <string>

#include "contract/approval.h"
#include "harness/services.h"

namespace provost {

// Marks each yes whose token has been revoked or has expired.
void mark_lapsed_votes(const Standing& standing, Approval& approval);

// For one that has been approved: marks those votes, and says why it is no longer good, if it is
// not. That is also so once a ticket that was issued on it has been revoked.
std::optional<std::string> find_lapse(const Services& services, Approval& approval);

}  // namespace provost
