// What has been seen of each route of a tenant's capabilities. Recent attempts count most.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/time.h"
#include "store/database.h"

namespace provost {

struct RouteRecord {
  double failure_rate = 0;
  std::optional<double> latency_ms;
  Time updated_at;

  // Failures fade, so that a route that has lost is tried again.
  double success_at(Time time) const;

  static void describe(auto& self, auto& field) {
    field("failure_rate", self.failure_rate);
    field("latency_ms", self.latency_ms);
    field("updated_at", self.updated_at);
  }
};

using RouteRecords = std::map<std::string, RouteRecord>;  // by the route's name

RouteRecords find_route_records(Reader& reader, const std::string& tenant,
                                const std::string& capability);

// Without a latency, the attempt has failed.
void note_route_attempt(Transaction& transaction, const std::string& tenant,
                        const std::string& capability, const std::string& route,
                        std::optional<Duration> latency);

}  // namespace provost
