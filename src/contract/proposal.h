// What a caller asks for. A proposal alone changes nothing, and it says nothing about who asks.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "contract/action.h"
#include "contract/check.h"
#include "contract/environment_spec.h"

namespace provost {

struct Approval;
struct Capability;

inline constexpr Duration default_timeout = std::chrono::hours(1);

struct Proposal {
  std::string operation_id;  // empty: the daemon makes one
  std::string run_id;        // empty: a Run of its own
  Action action;
  EnvironmentSpec environment;
  std::optional<Duration> timeout;
  std::vector<Check> checks;
  std::vector<std::string> artifacts;  // patterns of workspace files to keep
  std::map<std::string, std::string> labels;

  // Both are null for any other action.
  const ExecAction* exec() const { return std::get_if<ExecAction>(&action); }
  const CallAction* call() const { return std::get_if<CallAction>(&action); }
  bool is_install() const { return exec() != nullptr && exec()->install; }
  // Whether it is a step in a browser or on a desktop.
  bool is_on_screen() const {
    return std::holds_alternative<BrowserAction>(action) ||
           std::holds_alternative<DesktopAction>(action);
  }

  // The action's, then those of its command checks.
  std::vector<const Grants*> all_grants() const;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id);
    field("run_id", self.run_id);
    field("action", self.action, required);
    field("environment", self.environment);
    field("timeout_ms", self.timeout);
    field("checks", self.checks);
    field("artifacts", self.artifacts);
    field("labels", self.labels);
  }
};

// SHA-256 over the RFC 8785 form of the proposal without its operation_id and without fields that
// are unset. Two sends of one operation_id are the same request if this is equal.
std::string request_hash(const Proposal& proposal);

// What a proposal's names stand for right now. Policy decides on this, the ticket binds it, and
// execution works it out again.
struct Resolution {
  std::string request_hash;
  std::string fingerprint;         // covers request_hash, real paths, template and secrets' ids
  std::string target;              // "workspace:/real/path" or "workspace:empty"
  std::vector<std::string> scope;  // what is granted, as in "exec", "read:/data", "network:none"
  std::string template_digest;
  std::map<std::string, std::string> secret_ids;  // by name, of those that exist
  EnvironmentSpec environment;  // with symlinks resolved and every mount target filled in
  std::string environment_id;   // of the living one that the proposal names; empty: a fresh one
  std::vector<Grants> reach_of_checks;  // of the caller's http, sql and metric checks

  // Of a call.
  std::shared_ptr<const Capability> capability;
  JsonText arguments;  // with the defaults of its schema
  std::string business_key;

  // Only while an approval is asked for: of a host workspace that will be used as it is.
  std::string folder_digest;
  // One that people have given. Policy weighs it, and no fingerprint covers it.
  std::shared_ptr<const Approval> approval;
};

}  // namespace provost
