// The servers that a tenant's capabilities act on. The gateway reads every request to them.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "contract/network_rule.h"
#include "control/capabilities/catalog.h"

namespace provost {

inline constexpr std::string_view guarded_host_rule = "builtin.guarded-host";

struct GuardedHost {
  Host host;
  std::uint16_t port = 0;
  std::string capability;
  // Some call of it may need an approval or be denied. Then nothing else may write there.
  bool is_strict = false;

  // A name is strictly guarded on every port, since it is one system.
  bool has_port(std::uint16_t other) const { return other == port || (is_strict && !host.address); }
};

// `is_ruled`: whether a rule may ask about the capability or deny it.
std::vector<GuardedHost> guarded_hosts_of(const Capabilities& capabilities,
                                          const std::function<bool(const Capability&)>& is_ruled);

}  // namespace provost
