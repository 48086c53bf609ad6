#include "control/capabilities/guarded_hosts.h"

#include "control/capabilities/filling.h"
#include "control/capabilities/grading.h"

namespace provost {

std::vector<GuardedHost> guarded_hosts_of(const Capabilities& capabilities,
                                          const std::function<bool(const Capability&)>& is_ruled) {
  std::vector<GuardedHost> guarded;
  for (const auto& [name, capability] : capabilities) {
    const bool is_strict = worst_grade(*capability) == Risk::high || is_ruled(*capability);
    for (const CapabilityRoute& route : capability->routes) {
      const std::optional<http::HostPort> server = server_of(route.request);
      const bool is_for_ledger = route.channel == ChannelKind::http && !capability->read_only;
      if (server && (is_strict || is_for_ledger)) {
        guarded.push_back({Host::parse(server->host).value(), server->port, name, is_strict});
      }
    }
  }
  return guarded;
}

}  // namespace provost
