// A task is several steps that run one after another in one environment, as one Run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "contract/operation.h"

namespace provost {

struct TaskStep {
  std::string name;
  Action action;
  std::optional<Duration> timeout;
  std::vector<Check> checks;
  std::vector<std::string> artifacts;

  static void describe(auto& self, auto& field) {
    field("name", self.name, required);
    field("action", self.action, required);
    field("timeout_ms", self.timeout);
    field("checks", self.checks);
    field("artifacts", self.artifacts);
  }
};

struct Task {
  std::string run_id;  // empty: the daemon makes one
  EnvironmentSpec environment;
  std::vector<TaskStep> steps;
  std::map<std::string, std::string> labels;
  // Go on with the Run of this id. Neither of these is part of what the task is.
  bool resume = false;
  std::string resume_in;  // a living environment; empty: where the task says, rebuilt if need be

  Proposal proposal_for(const TaskStep& step) const;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("run_id", self.run_id);
    field("environment", self.environment);
    field("steps", self.steps, required);
    field("labels", self.labels);
    field("resume", self.resume);
    field("resume_in", self.resume_in);
  }
};

// `stopped`: a step did not succeed, so the later ones did not run. `interrupted`: the daemon died.
// `waiting` is only reported: for an approval, or for an outcome that is not known yet.
enum class RunState : std::uint8_t { running, completed, stopped, interrupted, waiting };
constexpr auto names_of(RunState) {
  return names("running", "completed", "stopped", "interrupted", "waiting");
}

struct RunStep {
  std::string name;
  std::optional<std::string> operation_id;  // absent until the step is reached

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("operation_id", self.operation_id);
  }
};

// What a Run ran on, from the manifest of its first operation.
struct RunVersions {
  std::string environment_template_version;
  std::string image_digest;
  std::string browser_version;
  std::string dependency_lock_version;
  std::string network_policy_version;
  std::string execution_provider_version;

  static void describe(auto& self, auto& field) {
    field("environment_template_version", self.environment_template_version);
    field("image_digest", self.image_digest);
    field("browser_version", self.browser_version);
    field("dependency_lock_version", self.dependency_lock_version);
    field("network_policy_version", self.network_policy_version);
    field("execution_provider_version", self.execution_provider_version);
  }
};

// A Run's durable state. It holds references only; outcomes are read from the ledger.
struct RunCheckpoint {
  std::string run_id;
  Identity caller;
  std::string task_hash;
  RunState state = RunState::running;
  std::vector<RunStep> steps;
  Time created_at;
  std::optional<RunVersions> versions;

  static void describe(auto& self, auto& field) {
    field("run_id", self.run_id);
    field("identity", self.caller);
    field("task_hash", self.task_hash);
    field("state", self.state);
    field("steps", self.steps);
    field("created_at", self.created_at);
    field("versions", self.versions);
  }
};

struct StepReport {
  std::string name;
  std::optional<std::string> operation_id;
  std::optional<OperationState> state;  // absent: it did not run
  std::optional<Verdict> verdict;
  std::string summary;

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("operation_id", self.operation_id);
    field("state", self.state);
    field("verdict", self.verdict);
    field("summary", self.summary);
  }
};

struct RunReport {
  std::string run_id;
  RunState state = RunState::running;
  // `verified` only if every step ran and the last one was verified.
  Verdict verdict = Verdict::unverified;
  std::vector<StepReport> steps;
  std::optional<RunVersions> versions;

  static void describe(auto& self, auto& field) {
    field("run_id", self.run_id);
    field("state", self.state);
    field("verdict", self.verdict);
    field("steps", self.steps);
    field("versions", self.versions);
  }
};

}  // namespace provost
