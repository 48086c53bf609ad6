// Which version a Run gets when it names a template without one. Once a template has had a
// roll-out, each of its Runs stays on the version that it began with.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "contract/identity.h"
#include "contract/proposal.h"

namespace provost {

struct Services;

// As Templates::resolve(), for the Run of the proposal.
void resolve_for_run(Services& services, const Identity& caller, const Proposal& proposal,
                     EnvironmentSpec& spec);

// The proposal on each version of its template's latest roll-out, for finding the one that a ticket
// or an approval was given for. Empty if a roll-out has no say in it.
std::vector<Proposal> on_rollout_versions(Services& services, const Identity& caller,
                                          const Proposal& proposal);

// Whether it is the baseline or the candidate of the name's active roll-out.
bool is_being_rolled_out(Services& services, const std::string& tenant, const std::string& name,
                         const std::string& digest);

// For an API whose own default for the name is `tagged`: the version that this new operation gets.
std::uint64_t version_in_place_of(Services& services, const Identity& caller,
                                  const std::string& name, std::uint64_t tagged,
                                  const std::string& operation_id);

}  // namespace provost
