// The end of a call that has had its answer: the remote job, the state after it, and the verdict.
#pragma once

#include <string>

#include "harness/calls/ongoing_call.h"

namespace provost {

// Whether a remote job is still to be followed. A person who says that it is done has looked.
enum class JobWatch : std::uint8_t { follow, skip };

// Records the outcome, as `event` if that is given. Throws Detached if the daemon stops while a job
// or a check is waited for; the next one then goes on with it.
void complete_call(OngoingCall& call, const std::string& event = "",
                   JobWatch watch = JobWatch::follow);

}  // namespace provost
