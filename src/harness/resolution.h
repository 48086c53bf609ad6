#pragma once

#include "contract/identity.h"
#include "contract/proposal.h"
#include "harness/services.h"

namespace provost {

// Works out what the proposal's names stand for now. Throws `invalid` if a host path is missing.
// For a caller who may name no host path it looks at none, so that the answer reveals nothing.
Resolution resolve(const Identity& caller, const Proposal& proposal, Services& services);

}  // namespace provost
