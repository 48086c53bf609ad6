// Chooses among a capability's routes. Pure.
//
// Those that the caller may not use are out, whatever their score. The others are scored on what
// has been seen of their success and latency, and on determinism, auditability, security and cost.
// A person is always the last resort.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "contract/call_record.h"
#include "contract/capability.h"
#include "control/capabilities/route_records.h"

namespace provost {

struct RoutePlan {
  std::vector<const CapabilityRoute*> routes;  // the eligible ones, best first
  Routing routing;
};

std::optional<std::string> object_to_access(const RouteAccess& access, const Identity& caller);

// Why a route cannot be used, beyond its channel and its `only`.
using RouteObstacle = std::function<std::optional<std::string>(const CapabilityRoute&)>;

RoutePlan plan_routes(const Capability& capability, const Identity& caller,
                      const RouteRecords& records, const RouteObstacle& obstacle, Time at);

// The selected route has failed without any effect, and this one takes its place.
void fall_back(Routing& routing, const CapabilityRoute& route, const std::string& problem);

}  // namespace provost
