// Sends a request to the replica that has what it is about, by throwing Elsewhere. Call these
// before the request has had any effect. For a lone daemon they do nothing.
#pragma once

#include <string>

#include "contract/environment_record.h"
#include "contract/identity.h"

namespace provost {

struct Services;

// For one that the caller may see.
void require_environment_here(Services& services, const EnvironmentRecord& record);

// All volumes and homes of a tenant are on the disk of the replica that was first asked for one.
void require_volumes_here(Services& services, const std::string& tenant);
// The same for a mere look, which does not make them this replica's.
void require_no_volumes_elsewhere(Services& services, const std::string& tenant);
// Says which tenants have volumes here, and which have none. Call it while none can be made.
void place_stored_volumes(Services& services);

// Its living environment, if the caller may see that, or else its volumes. Whether there are such.
bool require_spec_here(Services& services, const Identity& caller, const EnvironmentSpec& spec);

}  // namespace provost
