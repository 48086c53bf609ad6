// What policy says about the call of a capability where no rule of the operator's decides.
#pragma once

#include "control/policy/operator_rules.h"

namespace provost {

// What rules call a caught request that matches no capability.
inline constexpr std::string_view stray_request_type = "request";

CallFacts facts_of_call(const Identity& caller, const CallAction& action,
                        const Resolution& resolution, bool is_strictly_guarded);

Decision decide_call_by_default(const Facts& facts);

// Whether an `allow` rule is meant to lift that default. A broad one, as for a user's commands, is
// not enough for what is high-risk.
bool speaks_of_call(const Match& match, const CallFacts& call);

}  // namespace provost
