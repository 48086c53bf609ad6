// Turns an operation's record into what a model or a person is told about it.
#pragma once

#include <string>

#include "contract/observation.h"

namespace provost {

// What its action had, also where a living environment gave it that.
NetworkLevel network_level_of(const Operation& operation);

// For an operation in any state. Its JSON form is never over `largest_observation`.
//
// The `detail` of a restricted check is passed on as it is in `operation`, so withhold it there
// for a reader who may not see it. The summary never quotes such a detail.
Observation observe(const Operation& operation);

// One printable line that says how it ended and why, as in
// "exit 0, but check `npm test` failed: auth.test.js: token expired".
std::string summarize(const Operation& operation);

}  // namespace provost
