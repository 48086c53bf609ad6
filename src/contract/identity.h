// Who is calling. An Identity comes from the connection or a token, never from a request's body.
#pragma once

#include <cstdint>
#include <string>

#include "base/fields.h"

namespace provost {

// `owner` is the daemon's own uid on the Unix socket. No token has that role.
enum class Role : std::uint8_t { agent, approver, admin, owner };
constexpr auto names_of(Role) {
  return names("agent", "approver", "admin", "owner");
}

struct Identity {
  std::string tenant;
  std::string user;
  Role role = Role::agent;

  static Identity owner() { return {"default", "owner", Role::owner}; }

  // What tickets and the ledger bind an operation to, as in "agent:ci".
  std::string subject() const { return std::string(name_of(role)) + ":" + user; }

  bool operator==(const Identity&) const = default;

  static void describe(auto& self, auto& field) {
    field("tenant", self.tenant);
    field("user", self.user);
    field("role", self.role);
  }
};

}  // namespace provost
