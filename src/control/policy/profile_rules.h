// An environment with a profile runs nothing but its browser. Whatever else ran there, or shaped
// that browser, could read the cookies that are kept from its caller.
#pragma once

#include <optional>
#include <vector>

#include "contract/profile.h"
#include "contract/proposal.h"
#include "control/policy/prohibitions.h"

namespace provost {

struct RuleGrant;

// `spec` is resolved, and has that profile.
std::optional<Prohibition> prohibit_beside_profile(const ProfileBinding& binding,
                                                   const EnvironmentSpec& spec);
std::optional<Prohibition> prohibit_with_profile(const Action& action);

// An agent needs a grant for the spec's profile, if that has one.
std::optional<Prohibition> find_ungranted_profile(const Identity& caller,
                                                  const EnvironmentSpec& spec,
                                                  const std::vector<const RuleGrant*>& granted);

}  // namespace provost
