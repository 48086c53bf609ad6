// The daemon's part while a CDP client is attached: it hands the browser's messages on with the
// tenant's secrets masked, and writes the account as the operation's output.
#pragma once

#include "harness/screen/screen_session.h"
#include "harness/screen/screen_step.h"

namespace provost {

// As ScreenSession::ask, for `connect`. The client's messages are `links.input`, and the browser's
// go to the operation's MessageLine.
ScreenOutcome relay_client(const ScreenStep& step, ScreenSession& session,
                           const CommandLinks& links);

}  // namespace provost
