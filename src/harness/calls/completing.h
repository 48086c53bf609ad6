// The end of a call that has had its answer: the remote job, the state after it, and the verdict.
#pragma once

#include <optional>
#include <string>

#include "harness/calls/ongoing_call.h"

namespace provost {

// Records the outcome, as `event` if that is given. Throws Detached if the daemon stops while a job
// or a check is waited for; the next one then goes on with it.
void complete_call(OngoingCall& call, const std::string& event = "");

// The target's state, if the capability says how to read it. A failure is only a warning.
JsonText read_state(OngoingCall& call, const std::string& moment);

// What the conditions of a query are about. A 404 is the document {"status": 404}, whatever its
// body. Nothing if the target has not answered.
std::optional<std::string> document_of_query(const ChannelReply& reply);

std::optional<std::string> masked_resource_id(const OngoingCall& call, std::string_view document,
                                              const std::string& pointer);

}  // namespace provost
