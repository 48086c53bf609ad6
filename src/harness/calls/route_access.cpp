#include "harness/calls/route_access.h"

#include <algorithm>

#include "base/text.h"
#include "control/capabilities/filling.h"
#include "control/secrets/secret_use.h"
#include "harness/calls/router.h"

namespace provost {

std::optional<std::string> object_to_route(const Services& services, const Identity& caller,
                                           const Capability& capability,
                                           const CapabilityRoute& route) {
  if (route.only_held) {
    return "it only describes requests that the gateway holds";
  }
  std::optional<std::string> objection = object_to_access(route.access, caller);
  for (const std::string& name : secrets_of(route.request)) {
    const std::optional<SecretRecord> secret = services.secrets.find(caller.tenant, name);
    if (secret && !objection) {
      objection = object_to_use(*secret, {caller, "", capability.name});
    }
  }
  return objection;
}

std::optional<std::string> object_to_all_routes(const Services& services, const Identity& caller,
                                                const Capability& capability,
                                                const CallAction& action) {
  std::vector<std::string> reasons;
  for (const CapabilityRoute& route : capability.routes) {
    if (action.request && std::ranges::count(action.request->routes, route.name) == 0) {
      continue;
    }
    const std::optional<std::string> objection =
        action.request ? object_to_access(route.access, caller)
                       : object_to_route(services, caller, capability, route);
    if (!objection) {
      return std::nullopt;
    }
    reasons.push_back(route.name + ": " + *objection);
  }
  return "no route of " + capability.name + " can be used (" + join(reasons, "; ") + ")";
}

}  // namespace provost
