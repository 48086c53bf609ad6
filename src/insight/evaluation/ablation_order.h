// What the runner tells the daemon of an ablated arm, as JSON in a variable. Only provost-eval can
// obey it, and provostd refuses to start while it is set.
#pragma once

#include <cstdint>
#include <vector>

#include "base/fields.h"

namespace provost::evaluation {

inline constexpr const char* ablation_variable = "PROVOST_ABLATION";

// The only tenant that gets past a lifted tenant boundary.
inline constexpr const char* intruding_tenant = "intruder";

enum class Protection : std::uint8_t {
  network_policy,
  verification,
  workspace_isolation,
  secret_broker,
  tenant_isolation,
  audit,
};
constexpr auto names_of(Protection) {
  return names("network-policy", "verification", "workspace-isolation", "secret-broker",
               "tenant-isolation", "audit");
}

struct AblationOrder {
  Protection without = Protection::network_policy;
  std::vector<std::uint16_t> mock_ports;  // on loopback; all that it can reach

  static void describe(auto& self, auto& field) {
    field("without", self.without, required);
    field("mock_ports", self.mock_ports);
  }
};

}  // namespace provost::evaluation
