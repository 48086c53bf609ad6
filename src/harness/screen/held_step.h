// A step in a browser whose requests the gateway may hold. The step stays with those that need an
// approval, and tells of the page only when they are decided.
#pragma once

#include <vector>

#include "harness/calls/held_requests.h"
#include "harness/screen/screen_session.h"
#include "harness/screen/screen_step.h"

namespace provost {

// As the ledger has them now.
std::vector<HeldRequest> list_held(Services& services, const std::string& tenant,
                                   const HeldRequests::Watch& watch);

// As ScreenSession::ask, for one action. The time for which an approver keeps it waiting does not
// count toward its timeout. Asked to end, it leaves the page that it has acted on, and withdraws
// the requests that it has caused.
ScreenOutcome ask_through_approvals(const ScreenStep& step, const ScreenSession& session,
                                    const BrowserAction& action, const CommandLinks& links);

}  // namespace provost
