// Work that the target goes on with after its reply.
#pragma once

#include <vector>

#include "harness/calls/ongoing_call.h"

namespace provost {

bool has_started_job(const OngoingCall& call);

// Waits for it, and stops it if the call is cancelled. Returns the state in which that leaves the
// call: `needs_human` while it may still be running. A failure goes into `settled`.
OperationState follow_job(OngoingCall& call, std::vector<CheckResult>& settled);

}  // namespace provost
