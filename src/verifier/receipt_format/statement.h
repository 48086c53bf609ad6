// What a receipt says: an in-toto Statement v1 with Provost's predicate.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "contract/operation.h"

namespace provost {

inline constexpr std::string_view in_toto_statement_type = "https://in-toto.io/Statement/v1";
inline constexpr std::string_view receipt_predicate_type = "urn:provost:receipt:v1";

// "request", whose digest is the request hash, or an artifact. A workspace file is named
// "workspace/PATH", so that it cannot pose as patch.diff.
struct ReceiptSubject {
  std::string name;
  std::map<std::string, std::string> digest;       // "sha256": HEX
  std::map<std::string, std::string> annotations;  // "kind" and, for an artifact, "artifact_id"

  static void describe(auto& self, auto& field) {
    field("name", self.name, required);
    field("digest", self.digest, required);
    field("annotations", self.annotations);
  }
};

// The newest record of the tenant's audit log when the receipt was made.
struct ReceiptAuditHead {
  std::uint64_t sequence = 0;
  std::string hash;

  static void describe(auto& self, auto& field) {
    field("sequence", self.sequence);
    field("hash", self.hash);
  }
};

struct ReceiptDecision {
  Effect effect = Effect::deny;
  std::string rule_id;
  std::string reason;
  Risk risk = Risk::low;
  std::string policy_version;

  static void describe(auto& self, auto& field) {
    field("effect", self.effect);
    field("rule_id", self.rule_id);
    field("reason", self.reason);
    field("risk", self.risk);
    field("policy_version", self.policy_version);
  }
};

struct ReceiptEnvironment {
  std::string environment_id;
  std::string provider;
  std::string template_digest;
  std::optional<BaseKind> base;
  std::optional<Boundary> boundary;

  static void describe(auto& self, auto& field) {
    field("environment_id", self.environment_id);
    field("provider", self.provider);
    field("template_digest", self.template_digest);
    field("base", self.base);
    field("boundary", self.boundary);
  }
};

// The raw result without the output's text. The output is among the subjects.
struct ReceiptResult {
  Ending ending;
  std::uint64_t stdout_bytes = 0;
  std::uint64_t stderr_bytes = 0;
  bool partial = false;
  std::optional<std::string> streamed_input_hash;

  static void describe(auto& self, auto& field) {
    Ending::describe(self.ending, field);
    field("stdout_bytes", self.stdout_bytes);
    field("stderr_bytes", self.stderr_bytes);
    field("partial", self.partial);
    field("stdin_hash", self.streamed_input_hash);
  }
};

// The events themselves may reveal acceptance files, so a receipt has their hash.
struct ReceiptNetwork {
  std::uint64_t allowed = 0;
  std::uint64_t denied = 0;
  std::string events_hash;  // over the RFC 8785 form of the operation's `network_events`
  // Of the artifact of the kind `packages`. The second is absent if nothing was looked up.
  std::optional<std::uint64_t> packages;
  std::optional<std::uint64_t> vulnerabilities;

  static void describe(auto& self, auto& field) {
    field("allowed", self.allowed);
    field("denied", self.denied);
    field("events_hash", self.events_hash);
    field_unless_null(field, "packages", self.packages);
    field_unless_null(field, "vulnerabilities", self.vulnerabilities);
  }
};

struct ReceiptScreen {
  std::string profile;
  std::string report_hash;  // of the record's `page`, `desktop` and `held`, in RFC 8785 form

  static void describe(auto& self, auto& field) {
    field("profile", self.profile);
    field("report_hash", self.report_hash);
  }
};

struct ReceiptPredicate {
  std::string operation_id;
  std::string run_id;
  Identity caller;
  std::vector<std::string> command;
  std::string target;
  std::string request_hash;
  std::string fingerprint;
  ReceiptDecision decision;
  std::optional<std::string> ticket_nonce;
  std::optional<std::string> approval_id;
  std::string channel;
  std::optional<CallRecord> call;
  std::optional<ReceiptEnvironment> environment;
  std::optional<Manifest> manifest;
  std::vector<Grants> grants;  // the action's, then those of the caller's command checks
  std::optional<ReceiptNetwork> network;
  std::optional<ReceiptScreen> screen;
  OperationState state = OperationState::denied;
  std::optional<std::string> reason;
  std::optional<ReceiptResult> result;
  Verdict verdict = Verdict::unverified;
  std::vector<CheckResult> checks;  // a restricted one has no detail
  std::vector<Evidence> evidence;
  std::vector<std::string> warnings;
  Time created_at;
  std::optional<Time> started_at;
  std::optional<Time> ended_at;
  std::optional<Time> finished_at;
  ReceiptAuditHead audit_head;

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id, required);
    field("run_id", self.run_id);
    field("identity", self.caller);
    field("command", self.command);
    field("target", self.target);
    field("request_hash", self.request_hash);
    field("fingerprint", self.fingerprint);
    field("decision", self.decision);
    field("ticket_nonce", self.ticket_nonce);
    field("approval_id", self.approval_id);
    field("channel", self.channel);
    field("call", self.call);
    field("environment", self.environment);
    field("manifest", self.manifest);
    field("grants", self.grants);
    field("network", self.network);
    field("screen", self.screen);
    field("state", self.state, required);
    field("reason", self.reason);
    field("result", self.result);
    field("verdict", self.verdict, required);
    field("checks", self.checks);
    field("evidence", self.evidence);
    field("warnings", self.warnings);
    field("created_at", self.created_at);
    field("started_at", self.started_at);
    field("ended_at", self.ended_at);
    field("finished_at", self.finished_at);
    field("audit_head", self.audit_head);
  }
};

struct ReceiptStatement {
  std::string statement_type{in_toto_statement_type};
  std::vector<ReceiptSubject> subjects;
  std::string predicate_type{receipt_predicate_type};
  ReceiptPredicate predicate;

  static void describe(auto& self, auto& field) {
    field("_type", self.statement_type, required);
    field("subject", self.subjects, required);
    field("predicateType", self.predicate_type, required);
    field("predicate", self.predicate, required);
  }
};

}  // namespace provost
