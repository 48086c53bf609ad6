// What the operator's rules let a caller ask for, where the caller does not say what it wants.
// None of it replaces a decision.
#pragma once

#include <string>
#include <vector>

#include "contract/network_rule.h"
#include "contract/proposal.h"
#include "control/policy/rule.h"

namespace provost {

// What the rules grant the caller and each of its delegators for this proposal, within its scope.
// OPA gives effects and no grants, so it is not asked.
RuleGrant granted_for(const RuleSet& rules, const Identity& caller, const Proposal& proposal,
                      const Resolution& resolution);

// The network, the secrets and their routes that both cover.
RuleGrant common_grant(const RuleGrant& first, const RuleGrant& second);

// The parts of `wanted` that the grant's own network rules cover.
std::vector<std::string> granted_parts(const RuleGrant& granted, const NetworkRule& wanted);

bool covers_rule(const RuleGrant& granted, const std::string& rule);

}  // namespace provost
