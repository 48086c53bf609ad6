// Who is calling. An Identity comes from the connection or a token, never from a request's body.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fields.h"

namespace provost {

// `owner` is the daemon's own uid on the Unix socket. No token has that role.
enum class Role : std::uint8_t { agent, approver, admin, owner };
constexpr auto names_of(Role) {
  return names("agent", "approver", "admin", "owner");
}

// What a delegated token is limited to. An absent list limits nothing, and an empty one allows
// nothing.
struct DelegatedScope {
  std::optional<std::vector<std::string>> capabilities;  // names, with * for any text
  std::optional<std::vector<std::string>> actions;       // types
  std::optional<std::vector<std::string>> allow;         // network rules
  std::optional<std::vector<std::string>> secrets;
  std::optional<std::vector<std::string>> profiles;

  bool is_narrowed() const { return capabilities || actions || allow || secrets || profiles; }

  static void describe(auto& self, auto& field) {
    field("capabilities", self.capabilities);
    field("actions", self.actions);
    field("allow", self.allow);
    field("secrets", self.secrets);
    field("profiles", self.profiles);
  }
};

struct Identity {
  std::string tenant;
  std::string user;
  Role role = Role::agent;
  // The agent that acts for the user, after those that delegated to it, as in "planner/buyer".
  std::string agent;
  std::string workload;  // the deployment or job that it runs as
  std::vector<std::string> groups;
  bool signed_in = false;  // a person, whom the identity provider has confirmed
  // The id of its token, after those of the tokens that it was delegated from.
  std::vector<std::string> token_ids;
  std::vector<std::string> delegators;  // the subjects that it was delegated by, the first first
  DelegatedScope scope;
  // The admin who created its token, after the one who created that admin's, and so on. Empty for a
  // token from the owner or from signing in.
  std::vector<std::string> issuers;

  static Identity owner() { return {"default", "owner", Role::owner}; }

  // What tickets and the ledger bind an operation to, as in "agent:ci".
  std::string subject() const {
    return std::string(name_of(role)) + ":" + user + (agent.empty() ? "" : "/" + agent);
  }

  // A caller stays the same with a new token.
  bool operator==(const Identity& other) const {
    return tenant == other.tenant && user == other.user && role == other.role &&
           agent == other.agent;
  }

  static void describe(auto& self, auto& field) {
    field("tenant", self.tenant);
    field("user", self.user);
    field("role", self.role);
    field("agent", self.agent);
    field("workload", self.workload);
    field("groups", self.groups);
    field("signed_in", self.signed_in);
    field("token_ids", self.token_ids);
    field("delegators", self.delegators);
    field("scope", self.scope);
    field("issuers", self.issuers);
  }
};

// On whose behalf, and for what, a secret is used.
struct SecretUse {
  Identity caller;
  std::string operation_id;
  std::string capability;  // empty unless a capability's own definition names the secret
};

// As much of an identity as its subject() tells.
Identity identity_of_subject(std::string tenant, std::string_view subject);

// These throw `invalid`. A user may be an e-mail address or an identity provider's `sub`.
void validate_user(std::string_view user);
void validate_groups(const std::vector<std::string>& groups);
void validate_capability_patterns(const std::vector<std::string>& patterns);

// Whether one of the patterns matches the name, or all that it matches if it is a pattern too.
bool covers_capability(const std::vector<std::string>& patterns, const std::string& name);

}  // namespace provost
