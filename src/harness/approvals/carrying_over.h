// The approval of a living environment also covers what the daemon does to keep it going: running
// its start command, and giving it its network back after a restart.
#pragma once

#include <memory>

#include "contract/approval.h"
#include "harness/services.h"

namespace provost {

// The environment's latest approval, bound to this proposal instead. Null if there is none, or if
// its approvers did not see this start command and these grants.
std::shared_ptr<const Approval> carry_over(Services& services, const Identity& caller,
                                           const Proposal& proposal, const Resolution& resolution);

}  // namespace provost
