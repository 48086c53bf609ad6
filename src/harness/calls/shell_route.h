// A capability's route that is a command. It gets a fresh sandbox with the route's own grants.
#pragma once

#include "harness/calls/ongoing_call.h"

namespace provost {

// Does not throw.
ChannelReply run_in_sandbox(const ShellCall& shell, OngoingCall& call);

}  // namespace provost
