// The end of a call that has had its answer: the remote job, the state after it, and the verdict.
#pragma once

#include <string>

#include "harness/calls/ongoing_call.h"

namespace provost {

// Who says that it is done. A person has looked, so neither a remote job nor the status query is
// then waited for.
enum class Witness : std::uint8_t { target, person };

// Records the outcome, as `event` if that is given. Throws Detached if the daemon stops while a job
// or a check is waited for; the next one then goes on with it.
void complete_call(OngoingCall& call, const std::string& event = "",
                   Witness witness = Witness::target);

}  // namespace provost
