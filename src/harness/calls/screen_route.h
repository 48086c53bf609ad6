// A capability's route that is steps in a browser or on a desktop. They get a fresh sandbox with
// the route's own grants.
#pragma once

#include <optional>
#include <string>

#include "harness/calls/ongoing_call.h"

namespace provost {

// Why this caller cannot take it now, as for want of a program or of the profile.
std::optional<std::string> object_to_screen(const ChannelRequest& request, Services& services,
                                            const Identity& caller);

// The operation gets the last report and a screenshot. `succeeded` only says that every step was
// done. Does not throw.
ChannelReply run_on_screen(const ChannelRequest& request, OngoingCall& call);

// Whether every step of the last attempt was done, and nothing has told yet what came of that.
bool awaits_confirmation(const OngoingCall& call);
void note_confirmation(OngoingCall& call);

}  // namespace provost
