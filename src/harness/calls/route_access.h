// Who may use which of a capability's routes, by its `only` and the bindings of its secrets.
#pragma once

#include <optional>
#include <string>

#include "contract/capability.h"
#include "harness/services.h"

namespace provost {

std::optional<std::string> object_to_route(const Services& services, const Identity& caller,
                                           const Capability& capability,
                                           const CapabilityRoute& route);

// If all the routes that the call could take are closed to the caller. A held request can take only
// those that it amounts to, and brings its own secrets.
std::optional<std::string> object_to_all_routes(const Services& services, const Identity& caller,
                                                const Capability& capability,
                                                const CallAction& action);

}  // namespace provost
