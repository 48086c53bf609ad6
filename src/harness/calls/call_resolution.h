// What the names in a call stand for.
#pragma once

#include "contract/identity.h"
#include "harness/services.h"

namespace provost {

// Fills in the capability, its arguments, the target, the scope and the ids of its secrets. Throws
// `invalid` for an unknown capability, and for arguments that do not fit it or its requests.
void resolve_call(const Identity& caller, const Proposal& proposal, Services& services,
                  Resolution& resolution);

}  // namespace provost
