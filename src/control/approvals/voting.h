// Who may decide on an approval, and when it has enough yeses. Pure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contract/approval.h"

namespace provost {

// A hash of all that an approval is for. It leaves out only ids that the daemon makes up anew.
std::string binding_of(const Proposal& proposal, const Resolution& resolution);

// Why the voter has no say, if that is so.
std::optional<std::string> object_to_voter(const Approval& approval, const Identity& voter);

// A person counts once for each need, however many tokens they have. So do an admin and all the
// tokens that stem from that admin, together.
bool are_met(const std::vector<ApprovalNeed>& needs, const std::vector<Vote>& votes);

}  // namespace provost
