// Undoing is a new operation, with its own decision, ticket and verdict.
#pragma once

#include <string>

#include "harness/harness.h"

namespace provost {

// Proposes the capability's compensation for a call whose effect is confirmed, and throws
// `conflict` for any other. Asked again, it gives the same operation, unless that had no effect.
Submission compensate(Dispatcher& dispatcher, const Identity& caller,
                      const std::string& operation_id);

}  // namespace provost
