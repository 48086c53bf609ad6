#include "control/ledger/expiry.h"

#include "control/ledger/kept_proposals.h"
#include "control/stored_record.h"

namespace provost {
namespace {

constexpr const char* in_place_of_command = "(expired)";

ExecutionResult without_output(ExecutionResult result) {
  for (OutputExcerpt* excerpt : {&result.standard_output, &result.standard_error}) {
    excerpt->text.clear();
    excerpt->omitted_bytes = excerpt->bytes;
  }
  return result;
}

}  // namespace

bool may_expire(OperationState state) {
  return !is_in_flight(state) && state != OperationState::awaiting_approval &&
         state != OperationState::unknown && state != OperationState::needs_human;
}

Operation expired_form(const Operation& operation, Time expired_at) {
  Operation kept;
  kept.operation_id = operation.operation_id;
  kept.run_id = operation.run_id;
  kept.caller = operation.caller;
  kept.state = operation.state;
  kept.reason = operation.reason;
  kept.verdict = operation.verdict;
  kept.proposal.action = ExecAction{.argv = {in_place_of_command}};
  kept.proposal.timeout = operation.proposal.timeout;
  kept.proposal.labels = operation.proposal.labels;
  kept.request_hash = operation.request_hash;
  kept.fingerprint = operation.fingerprint;
  kept.target = operation.target;
  kept.decision = operation.decision;
  kept.decision.required_checks.clear();
  kept.ticket_nonce = operation.ticket_nonce;
  kept.approval_id = operation.approval_id;
  kept.duplicate_of = operation.duplicate_of;
  kept.channel = operation.channel;
  kept.call.resource_id = operation.call.resource_id;
  kept.call.outside_id = operation.call.outside_id;
  kept.call.applied = operation.call.applied;
  kept.call.compensated_by = operation.call.compensated_by;
  kept.environment_id = operation.environment_id;
  kept.provenance = operation.provenance;
  kept.retry_of = operation.retry_of;
  kept.replay_of = operation.replay_of;
  kept.expired_at = expired_at;
  if (operation.result) {
    kept.result = without_output(*operation.result);
  }
  for (const CheckResult& check : operation.checks) {
    kept.checks.push_back({.type = check.type,
                           .name = check.name,
                           .status = check.status,
                           .declared_by = check.declared_by,
                           .restricted = check.restricted});
  }
  kept.warnings = {"this operation has expired, so its output and files are no longer kept"};
  kept.created_at = operation.created_at;
  kept.started_at = operation.started_at;
  kept.ended_at = operation.ended_at;
  kept.finished_at = operation.finished_at;
  return kept;
}

bool expire_operation(Transaction& transaction, const Operation& operation, Time expired_at) {
  const std::string& tenant = operation.caller.tenant;
  const std::string& id = operation.operation_id;
  const OperationSummary summary{id,
                                 operation.run_id,
                                 operation.state,
                                 operation.verdict,
                                 in_place_of_command,
                                 operation.target,
                                 operation.proposal.labels,
                                 operation.created_at};
  if (transaction.execute("UPDATE operations SET summary = $4, record = $5 "
                          "WHERE tenant = $1 AND operation_id = $2 AND state = $3",
                          {tenant, id, name_of(operation.state), to_record(summary),
                           to_record(expired_form(operation, expired_at))}) == 0) {
    return false;
  }
  transaction.execute(
      "DELETE FROM released_artifacts WHERE tenant = $1 AND artifact_id IN "
      "(SELECT artifact_id FROM artifacts WHERE tenant = $1 AND operation_id = $2)",
      {tenant, id});
  transaction.execute(
      "UPDATE artifacts SET record = $3 WHERE tenant = $1 AND operation_id = $2",
      {tenant, id, write_record(json::serialize(json::object{{"operation_id", id}}))});
  for (const Evidence& evidence : operation.evidence) {
    transaction.execute("DELETE FROM evidence WHERE tenant = $1 AND evidence_id = $2",
                        {tenant, evidence.evidence_id});
  }
  transaction.execute("DELETE FROM approvals WHERE tenant = $1 AND operation_id = $2",
                      {tenant, id});
  forget_proposal(transaction, tenant, id);
  return true;
}

}  // namespace provost
