// Delegation can only narrow. A delegated agent stays within its token's scope, and policy allows
// it only what it would also allow each of those who delegated to it.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "contract/decision.h"
#include "control/policy/prohibitions.h"

namespace provost {

// The first thing in `scope` that `limit` lacks, as in "the secret `KEY`".
std::optional<std::string> find_excess(const DelegatedScope& scope, const DelegatedScope& limit);

// What was asked for, and otherwise what the parent has. Throws `invalid` for what cannot be read,
// and `forbidden` for more than the parent has.
DelegatedScope narrow(const DelegatedScope& parent, DelegatedScope asked);

std::optional<Prohibition> prohibit_beyond_delegation(const Identity& caller,
                                                      const Proposal& proposal,
                                                      const Resolution& resolution);

// The strictest of the decisions on the caller and its delegators, with the checks and the
// approvals of all.
Decision strictest_of_chain(const Identity& caller,
                            const std::function<Decision(const Identity&)>& decide_for);

// One of the caller's delegators, as rules see it.
Identity as_delegator(const Identity& caller, const std::string& subject);

}  // namespace provost
