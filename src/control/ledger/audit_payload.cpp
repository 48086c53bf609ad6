#include "control/ledger/audit_payload.h"

#include "base/hash.h"
#include "contract/json.h"

namespace provost {
namespace {

template <class Item>
json::array each_of(const std::vector<Item>& items, const auto& describe) {
  json::array described;
  for (const Item& item : items) {
    described.emplace_back(describe(item));
  }
  return described;
}

void add_call(const CallRecord& call, json::object& payload) {
  codec::FieldWriter field(payload, Emit::set_only);
  field("outside_id", call.outside_id);
  field("applied", call.applied);
  field("resource_id", call.resource_id);
  field("attempts", call.attempts);
  field("reconciliations", call.reconciliations);
  field("compensated_by", call.compensated_by);
  field("before_state_hash", call.before_state.empty() ? "" : sha256(call.before_state.text));
  field("after_state_hash", call.after_state.empty() ? "" : sha256(call.after_state.text));
}

json::object decision_of(const Operation& operation) {
  const Decision& decision = operation.decision;
  json::object stated{{"effect", name_of(decision.effect)},
                      {"rule_id", decision.rule_id},
                      {"reason", to_json(decision.reason)},
                      {"risk", name_of(decision.risk)},
                      {"policy_version", decision.policy_version}};
  codec::FieldWriter field(stated, Emit::set_only);
  field("reported", decision.reported);
  return stated;
}

void add_outcome(const Operation& operation, json::object& payload) {
  codec::FieldWriter field(payload, Emit::set_only);
  field("verdict", operation.verdict, required);
  field("reason", operation.reason);
  field("started_at", operation.started_at);
  field("ended_at", operation.ended_at);
  field("duplicate_of", operation.duplicate_of);
  add_call(operation.call, payload);
  const auto& [page, desktop, held] = operation.screen;
  field("refused", page ? page->refused : desktop ? desktop->refused : std::nullopt);
  field("held", held);
  if (operation.result) {
    payload["result"] = to_json(operation.result->ending);
    field("stdin_hash", operation.result->streamed_input_hash);
  }
  if (!operation.network_events.empty()) {
    payload["network_events"] = to_json(operation.network_events, Emit::set_only);
  }
  payload["checks"] = each_of(operation.checks, [](const CheckResult& check) {
    return json::object{{"type", check.type},
                        {"status", name_of(check.status)},
                        {"declared_by", check.declared_by},
                        {"evidence_id", to_json(check.evidence_id)}};
  });
  payload["artifacts"] = each_of(operation.artifacts, [](const Artifact& artifact) {
    return json::object{{"artifact_id", artifact.artifact_id},
                        {"kind", name_of(artifact.kind)},
                        {"content_hash", artifact.content_hash},
                        {"size", artifact.size}};
  });
  payload["evidence"] = each_of(operation.evidence, [](const Evidence& evidence) {
    return json::object{{"evidence_id", evidence.evidence_id},
                        {"type", evidence.type},
                        {"environment_id", evidence.environment_id},
                        {"stdout_hash", to_json(evidence.stdout_hash)},
                        {"stderr_hash", to_json(evidence.stderr_hash)},
                        {"content_hash", to_json(evidence.content_hash)}};
  });
}

json::object common_fields(const Operation& operation) {
  json::object payload;
  codec::FieldWriter field(payload, Emit::set_only);
  field("operation_id", operation.operation_id);
  field("run_id", operation.run_id);
  field("subject", operation.caller.subject());
  field("state", operation.state, required);
  field("ticket_nonce", operation.ticket_nonce);
  field("approval_id", operation.approval_id);
  field("channel", operation.channel);
  field("environment_id", operation.environment_id);
  if (!is_in_flight(operation.state)) {
    add_outcome(operation, payload);
  }
  return payload;
}

}  // namespace

std::string admission_payload(const Operation& operation) {
  json::object payload = common_fields(operation);
  codec::FieldWriter field(payload, Emit::set_only);
  field("action", std::string(type_of(operation.proposal.action)));
  field("identity", operation.caller);
  field("argv", words_of(operation.proposal.action));
  field("write", operation.proposal.environment.write, required);
  Grants::describe(operation.proposal.environment.grants, field);
  field("target", operation.target);
  field("request_hash", operation.request_hash);
  field("fingerprint", operation.fingerprint);
  payload["decision"] = decision_of(operation);
  return canonical_json(payload);
}

std::string transition_payload(OperationState from, const Operation& operation) {
  json::object payload = common_fields(operation);
  payload["previous_state"] = name_of(from);
  if (from == OperationState::awaiting_approval) {
    payload["decision"] = decision_of(operation);
  }
  return canonical_json(payload);
}

}  // namespace provost
