// From a proposal to what the guest is asked to run.
#pragma once

#include <optional>
#include <string>

#include "contract/command.h"
#include "contract/environment.h"
#include "contract/proposal.h"

namespace provost {

// Those that the spec gives every command.
std::map<std::string, std::string> variables_of(const EnvironmentSpec& spec);

// `spec` is the resolved one. For an action that runs nothing it has no argv, and only says how
// the checks are run.
Command command_for(const Proposal& proposal, const EnvironmentSpec& spec,
                    const ResourceBudget& default_limits);

// The standard input that the proposal itself holds, or null.
const std::string* given_input(const Proposal& proposal);

// The environment's boundary, with the limits that hold for this command.
Boundary boundary_for(Boundary boundary, const Grants& grants, const Command& command);

}  // namespace provost
