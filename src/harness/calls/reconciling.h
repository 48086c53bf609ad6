// Finds out what became of a call whose outcome is unknown.
//
// It is sent again only under its idempotency key, or once the target has said that it is absent
// and its `settle` time is over; and only by the same route, and while policy still allows it.
// Whatever cannot be told so is left to a person.
#pragma once

#include <optional>

#include "harness/calls/ongoing_call.h"

namespace provost {

// For a call that is `unknown`. Returns when it no longer is, or else with the time at which to
// come back.
std::optional<Time> reconcile_unknown(OngoingCall& call);

// For a call in any later state. Asks the target once, and corrects the ledger if it disagrees.
// An agent cannot have a confirmed effect taken back so: the target may merely have archived it,
// and a retry would then make it twice.
void ask_target_again(OngoingCall& call, const Identity& asker);

// Whether its capability is still as it was when the call was made.
bool has_same_definition(const OngoingCall& call);

// A person has looked.
void take_word(OngoingCall& call, const Identity& person, const ResolutionRequest& word);

}  // namespace provost
