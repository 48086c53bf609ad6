// Who may have which network and secrets. The owner needs a grant only to expose a secret's value;
// a token's holder needs one for everything.
#pragma once

#include <optional>
#include <vector>

#include "contract/network_rule.h"
#include "control/policy/prohibitions.h"
#include "control/policy/rule.h"

namespace provost {

// The action's, which in a living environment are the environment's, then those of its checks.
std::vector<const Grants*> grants_in(const Proposal& proposal, const Resolution& resolution);

// The first thing that is asked for and that none of `granted` covers.
std::optional<Prohibition> find_ungranted(const Identity& caller,
                                          const std::vector<const Grants*>& asked,
                                          const std::vector<const RuleGrant*>& granted);

RuleGrant united(const std::vector<const RuleGrant*>& grants);

// Whether these granted rules, or the open network, let one ask for the rule.
bool is_covered(const NetworkRule& asked, const std::vector<NetworkRule>& granted, bool is_open);

// The denial of a route that no rule grants.
Prohibition ungranted_route(const Identity& caller, const SecretRoute& route);

}  // namespace provost
