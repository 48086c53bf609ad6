// The operator's rules, as config.yaml states them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "contract/decision.h"
#include "contract/environment_spec.h"
#include "contract/identity.h"
#include "control/approvals/approval_settings.h"
#include "control/capabilities/catalog.h"
#include "control/packages/package_settings.h"
#include "control/policy/network_settings.h"
#include "control/policy/quota_settings.h"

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
  std::optional<bool> install;
  std::optional<bool> piped_download;
  std::vector<Risk> risk;
  std::vector<NetworkLevel> network;  // of the action or of a check
  std::vector<std::string> secret;
  // Patterns, as for `command`.
  std::vector<std::string> agent;
  std::vector<std::string> workload;
  std::vector<std::string> capability;
  std::vector<std::string> target;
  std::vector<std::string> group;
  std::vector<Isolation> isolation;
  std::vector<std::string> provider;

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
    field("network", self.network);
    field("secret", self.secret);
    field("agent", self.agent);
    field("workload", self.workload);
    field("capability", self.capability);
    field("target", self.target);
    field("group", self.group);
    field("isolation", self.isolation);
    field("provider", self.provider);
    field("install", self.install);
    field("piped_download", self.piped_download);
  }
};

// What a matching proposal may ask for. It gets only what it does ask for.
struct RuleGrant {
  std::vector<std::string> allow;
  bool open = false;
  std::vector<std::string> secrets;
  std::vector<std::string> ssh_keys;
  std::vector<std::string> exposed_secrets;
  std::vector<SecretRoute> routes;    // each grants its secret too
  std::vector<std::string> profiles;  // of the caller's own user

  std::size_t size() const {
    return allow.size() + (open ? 1 : 0) + secrets.size() + ssh_keys.size() +
           exposed_secrets.size() + routes.size() + profiles.size();
  }

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("allow", self.allow);
    field("open", self.open);
    field("secrets", self.secrets);
    field("ssh_keys", self.ssh_keys);
    field("unsafe_expose_secrets", self.exposed_secrets);
    field("send_secrets", self.routes);
    field("profiles", self.profiles);
  }
};

struct Rule {
  std::string id;
  Match match;
  std::optional<Effect> effect;  // absent: the rule only adds checks or grants
  std::string reason;
  std::vector<Check> require_checks;
  RuleGrant grant;
  ApprovalNeed approval;     // for the effect `ask`
  std::string opa;           // the URL of a document that gives the effect
  bool report_only = false;  // it changes nothing, and the decision notes what it would have said

  static void describe(auto& self, auto& field) {
    field("id", self.id);
    field("match", self.match);
    field("effect", self.effect);
    field("reason", self.reason);
    field("require_checks", self.require_checks);
    field("grant", self.grant);
    field("approval", self.approval);
    field("opa", self.opa);
    field("report_only", self.report_only);
  }
};

struct RuleSet {
  std::vector<Rule> common;                              // for every tenant
  std::map<std::string, std::vector<Rule>> for_tenants;  // on top of those
  NetworkSettings network;
  QuotaSettings quota;
  PackageSettings packages;
  CapabilityCatalog capabilities;
  ApprovalSettings approvals;
  std::map<Risk, Isolation> least_isolation;  // for that risk and each higher one

  Isolation least_isolation_for(Risk risk) const;
};

// The ids of Provost's own rules start with this, and no others may.
inline constexpr std::string_view builtin_rule_prefix = "builtin.";

ApprovalNeed read_approval_need(const Node& node);

// Reads a list of rules, whose ids must differ from each other and from those of `beside`.
// Throws `invalid`, naming the place.
std::vector<Rule> read_rules(const Node& list, const std::vector<Rule>& beside = {});

}  // namespace provost
