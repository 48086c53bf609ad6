// An operation is one proposal's way through the chain. This is its entry in the ledger.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "contract/artifact.h"
#include "contract/call_record.h"
#include "contract/decision.h"
#include "contract/environment.h"
#include "contract/identity.h"
#include "contract/manifest.h"
#include "contract/network_event.h"
#include "contract/proposal.h"
#include "contract/result.h"
#include "contract/screen_report.h"
#include "contract/verdict.h"

namespace provost {

enum class OperationState : std::uint8_t {
  denied,
  awaiting_approval,
  authorized,
  running,
  completed,     // it ran; only the verdict says whether it worked
  not_executed,  // known not to have happened
  cancelling,
  cancelled,
  unknown,
  needs_human,
  compensated,
};
constexpr auto names_of(OperationState) {
  return names("denied", "awaiting_approval", "authorized", "running", "completed", "not_executed",
               "cancelling", "cancelled", "unknown", "needs_human", "compensated");
}

// Whether the chain is still working on it.
constexpr bool is_in_flight(OperationState state) {
  return state == OperationState::authorized || state == OperationState::running ||
         state == OperationState::cancelling;
}

constexpr bool is_unsettled(OperationState state) {
  return is_in_flight(state) || state == OperationState::awaiting_approval ||
         state == OperationState::unknown || state == OperationState::needs_human;
}

// The stages at which things go wrong, in the order in which to look at them.
enum class Stage : std::uint8_t {
  request,
  channel,
  readiness,
  identity,
  network,
  action,
  verification,
  artifacts,
  cleanup,
};
constexpr auto names_of(Stage) {
  return names("request", "channel", "readiness", "identity", "network", "action", "verification",
               "artifacts", "cleanup");
}

// One step of the chain, recorded when it ended.
struct TraceStep {
  std::string step;
  Stage stage = Stage::request;
  Time at;
  std::optional<std::string> failure;

  static void describe(auto& self, auto& field) {
    field("step", self.step);
    field("stage", self.stage);
    field("at", self.at);
    field("failure", self.failure);
  }
};

struct Operation {
  std::string operation_id;
  std::string run_id;
  Identity caller;
  OperationState state = OperationState::denied;
  std::optional<std::string> reason;  // why it was denied, did not execute, or is unknown
  bool retryable = false;

  // As sent, except that each check file's content is replaced by its hash.
  Proposal proposal;
  std::string request_hash;
  std::string fingerprint;
  std::string target;
  Decision decision;
  std::optional<std::string> ticket;
  std::optional<std::string> ticket_nonce;
  std::optional<std::string> approval_id;
  // The operation that was asked for first, and whose outcome stands for this one's.
  std::optional<std::string> duplicate_of;

  std::string channel;
  CallRecord call;
  std::optional<std::string> environment_id;
  std::optional<Workspace> workspace;
  std::optional<Boundary> boundary;
  Provenance provenance;
  std::optional<Manifest> manifest;
  std::optional<std::string> retry_of;   // the operation of which this is a new attempt
  std::optional<std::string> replay_of;  // the operation that this one runs again
  std::optional<Time> expired_at;        // retention has removed all but its id, hash and outcome

  std::optional<ExecutionResult> result;
  ScreenRecord screen;
  std::vector<NetworkEvent> network_events;
  std::vector<Change> changes;
  std::vector<Artifact> artifacts;
  std::vector<Evidence> evidence;
  std::vector<CheckResult> checks;
  Verdict verdict = Verdict::unverified;
  std::vector<std::string> warnings;

  Time created_at;
  std::optional<Time> started_at;   // dispatch
  std::optional<Time> ended_at;     // the last process was seen gone
  std::optional<Time> finished_at;  // the outcome was recorded
  std::vector<TraceStep> trace;

  // The first artifact of this kind, or null.
  const Artifact* find_artifact(ArtifactKind kind) const;

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id);
    field("run_id", self.run_id);
    field("identity", self.caller);
    field("state", self.state);
    field("verdict", self.verdict);
    field("reason", self.reason);
    field("retryable", self.retryable);
    field("proposal", self.proposal);
    field("request_hash", self.request_hash);
    field("fingerprint", self.fingerprint);
    field("target", self.target);
    field("decision", self.decision);
    field("ticket", self.ticket);
    field("ticket_nonce", self.ticket_nonce);
    field("approval_id", self.approval_id);
    field("duplicate_of", self.duplicate_of);
    field("channel", self.channel);
    CallRecord::describe(self.call, field);
    field("environment_id", self.environment_id);
    field("workspace", self.workspace);
    field("boundary", self.boundary);
    field("provenance", self.provenance);
    field("manifest", self.manifest);
    field("retry_of", self.retry_of);
    field("replay_of", self.replay_of);
    field("expired_at", self.expired_at);
    field("result", self.result);
    ScreenRecord::describe(self.screen, field);
    field("network_events", self.network_events);
    field("changes", self.changes);
    field("artifacts", self.artifacts);
    field("evidence", self.evidence);
    field("checks", self.checks);
    field("warnings", self.warnings);
    field("created_at", self.created_at);
    field("started_at", self.started_at);
    field("ended_at", self.ended_at);
    field("finished_at", self.finished_at);
    field("trace", self.trace);
  }
};

// A line of a list of operations.
struct OperationSummary {
  std::string operation_id;
  std::string run_id;
  OperationState state = OperationState::denied;
  Verdict verdict = Verdict::unverified;
  std::string command;
  std::string target;
  std::map<std::string, std::string> labels;
  Time created_at;

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id);
    field("run_id", self.run_id);
    field("state", self.state);
    field("verdict", self.verdict);
    field("command", self.command);
    field("target", self.target);
    field("labels", self.labels);
    field("created_at", self.created_at);
  }
};

// Lists come newest first.
struct OperationFilter {
  std::optional<std::string> run_id;
  std::optional<OperationState> state;
  std::map<std::string, std::string> labels;
  std::optional<std::string> before;  // an operation id: only those older than it
  std::size_t limit = 100;
  std::optional<std::string> environment_id;
};

}  // namespace provost
