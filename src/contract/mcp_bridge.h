// What `provost mcp` hands to the daemon. It posts a ceiling to `mcp_bridge_path` with a request to
// upgrade, and the connection then carries the lines of MCP's stdio transport, both ways. The
// ceiling holds for as long as the connection does. The daemon also sends empty lines, which are
// not passed on.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "contract/check.h"
#include "contract/environment_spec.h"
#include "contract/living_terms.h"

namespace provost {

inline constexpr std::string_view mcp_bridge_path = "/mcp/bridge";
inline constexpr std::string_view mcp_bridge_protocol = "provost-mcp/1";
inline constexpr std::string_view mcp_key_prefix = "mcp_";
inline constexpr std::size_t longest_mcp_message = 16 * mebibyte;
// On the server's environments and on their operations, with the environment's name.
inline constexpr const char* mcp_label = "mcp";

// All that a model gets. No tool has an argument that adds to it.
struct McpCeiling {
  EnvironmentSpec spec;
  LivingTerms terms;          // with a name
  bool is_temporary = false;  // the name was made up, so no client will come back to it
  std::optional<Duration> timeout;
  std::vector<Check> checks;  // of every `verify`
  std::vector<std::string> artifacts;
  std::vector<std::string> capabilities;  // patterns of names; empty: all
  // A bearer token with which clients of /mcp get this ceiling. Empty: there is none.
  std::string key;

  static void describe(auto& self, auto& field) {
    field("spec", self.spec);
    field("terms", self.terms, required);
    field("temporary", self.is_temporary);
    field("timeout_ms", self.timeout);
    field("checks", self.checks);
    field("artifacts", self.artifacts);
    field("capabilities", self.capabilities);
    field("key", self.key);
  }
};

}  // namespace provost
