#include "control/capabilities/guarded_hosts.h"

#include <algorithm>

#include "control/capabilities/filling.h"
#include "control/capabilities/grading.h"
#include "control/capabilities/screen_requests.h"

namespace provost {
namespace {

// Those that a sandbox's grants name exactly and may write to, and the one that is asked about it.
std::vector<http::HostPort> servers_of_sandbox(const Grants& grants, const Capability& capability) {
  std::vector<http::HostPort> servers;
  for (const NetworkRule& rule : parse_network_rules(grants.network.allow)) {
    if (std::ranges::any_of(names("POST", "PUT", "PATCH", "DELETE"),
                            [&](std::string_view method) { return rule.permits_method(method); })) {
      std::ranges::move(rule.single_servers(), std::back_inserter(servers));
    }
  }
  if (auto asked = capability.status ? server_of(capability.status->request) : std::nullopt) {
    servers.push_back(std::move(*asked));
  }
  return servers;
}

}  // namespace

std::vector<GuardedHost> guarded_hosts_of(const Capabilities& capabilities,
                                          const std::function<bool(const Capability&)>& is_ruled) {
  std::vector<GuardedHost> guarded;
  for (const auto& [name, capability] : capabilities) {
    const bool is_strict = worst_grade(*capability) == Risk::high || is_ruled(*capability);
    for (const CapabilityRoute& route : capability->routes) {
      // Only by reading a page's requests can it be told whether it wrote.
      const bool is_read = route.channel == ChannelKind::http || is_on_screen(route.request);
      if (!is_strict && (!is_read || capability->read_only)) {
        continue;
      }
      std::vector<http::HostPort> servers;
      if (const Grants* grants = grants_of(route.request)) {
        servers = servers_of_sandbox(*grants, *capability);
      } else if (const std::optional<http::HostPort> server = server_of(route.request)) {
        servers = {*server};
      }
      for (const http::HostPort& server : servers) {
        guarded.push_back({Host::parse(server.host).value(), server.port, name, is_strict});
      }
    }
  }
  return guarded;
}

}  // namespace provost
