// Sends a call. Its intent is on disk before each attempt, and it goes on to another route only
// when the one before is known to have had no effect.
#pragma once

#include <optional>

#include "harness/calls/ongoing_call.h"

namespace provost {

// For a call that is `authorized`. Returns with an outcome on record, which may be `unknown`.
void send_call(OngoingCall& call);

// Throws, and sends nothing, if the intent cannot be recorded or the call has been cancelled.
ChannelReply send_attempt(OngoingCall& call, const CapabilityRoute& route);

// After an answer that settles what the request did.
void take_answer(OngoingCall& call, const CapabilityRoute& route, ChannelReply reply);

}  // namespace provost
