// What a model or a person is told about an operation. It is small however much happened, and
// refers to the rest.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "contract/operation.h"

namespace provost {

// Of its JSON form.
inline constexpr std::size_t largest_observation = 16 * kibibyte;

struct BlockedConnection {
  std::string host;
  std::uint16_t port = 0;
  std::optional<std::string> method;  // with the path, if only that request was blocked
  std::optional<std::string> path;
  std::string rule;
  std::string policy_version;
  std::string reason;
  std::string hint;

  static void describe(auto& self, auto& field) {
    field("host", self.host);
    field("port", self.port);
    field("method", self.method);
    field("path", self.path);
    field("rule", self.rule);
    field("policy_version", self.policy_version);
    field("reason", self.reason);
    field("hint", self.hint);
  }
};

struct Observation {
  std::string operation_id;
  std::string run_id;
  std::optional<std::string> environment_id;
  OperationState state = OperationState::denied;
  Verdict verdict = Verdict::unverified;
  std::string summary;
  std::optional<std::string> reason;
  bool retryable = false;
  std::string rule_id;  // the rule that allowed or denied it
  std::optional<std::string> approval_id;
  std::optional<bool> applied;  // of a call, once it is known
  std::optional<std::string> resource_id;
  std::optional<ExecutionResult> result;
  ScreenRecord screen;
  std::vector<CheckResult> checks;
  std::vector<Change> changes;
  std::uint64_t omitted_changes = 0;
  std::vector<ArtifactRef> artifacts;
  std::uint64_t omitted_artifacts = 0;
  std::vector<BlockedConnection> blocked;
  std::vector<std::string> warnings;
  // The warnings that are about this host and not about this operation: a default limit that
  // cannot be enforced here. They are in `warnings` too.
  std::vector<std::string> host_warnings;

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id);
    field("run_id", self.run_id);
    field("environment_id", self.environment_id);
    field("state", self.state);
    field("verdict", self.verdict);
    field("summary", self.summary);
    field("reason", self.reason);
    field("retryable", self.retryable);
    field("rule_id", self.rule_id);
    field("approval_id", self.approval_id);
    field("applied", self.applied);
    field("resource_id", self.resource_id);
    field("result", self.result);
    ScreenRecord::describe(self.screen, field);
    field("checks", self.checks);
    field("changes", self.changes);
    field("omitted_changes", self.omitted_changes);
    field("artifacts", self.artifacts);
    field("omitted_artifacts", self.omitted_artifacts);
    field("blocked", self.blocked);
    field("warnings", self.warnings);
    field("host_warnings", self.host_warnings);
  }
};

}  // namespace provost
