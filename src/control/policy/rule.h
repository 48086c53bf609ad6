// The operator's rules, as config.yaml states them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "contract/decision.h"
#include "contract/identity.h"

namespace provost {

class Node;

// Every condition that is given must hold. A list holds if any of its values does.
struct Match {
  std::vector<std::string> action;
  // Patterns over a command's words joined by spaces; `*` also crosses spaces and slashes.
  std::vector<std::string> command;
  std::vector<std::string> tenant;
  std::vector<std::string> user;
  std::vector<Role> role;
  std::vector<std::string> workspace;  // globs over its real path, or that of a folder above it
  std::optional<bool> write;
  std::optional<bool> destructive;
  std::vector<Risk> risk;

  static void describe(auto& self, auto& field) {
    field("action", self.action);
    field("command", self.command);
    field("tenant", self.tenant);
    field("user", self.user);
    field("role", self.role);
    field("workspace", self.workspace);
    field("write", self.write);
    field("destructive", self.destructive);
    field("risk", self.risk);
  }
};

struct Rule {
  std::string id;
  Match match;
  std::optional<Effect> effect;  // absent: the rule only adds checks
  std::string reason;
  std::vector<Check> require_checks;

  static void describe(auto& self, auto& field) {
    field("id", self.id);
    field("match", self.match);
    field("effect", self.effect);
    field("reason", self.reason);
    field("require_checks", self.require_checks);
  }
};

struct RuleSet {
  std::vector<Rule> common;                              // for every tenant
  std::map<std::string, std::vector<Rule>> for_tenants;  // on top of those

  static void describe(auto& self, auto& field) {
    field("policy", self.common);
    field("tenants", self.for_tenants);
  }
};

// The ids of Provost's own rules start with this, and no others may.
inline constexpr std::string_view builtin_rule_prefix = "builtin.";

// Reads a list of rules, whose ids must differ from each other and from those of `beside`.
// Throws `invalid`, naming the place.
std::vector<Rule> read_rules(const Node& list, const std::vector<Rule>& beside = {});

}  // namespace provost
