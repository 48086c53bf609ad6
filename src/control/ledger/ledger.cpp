#include "control/ledger/ledger.h"

#include "base/json_text_writer.h"
#include "base/text.h"
#include "contract/validation.h"
#include "control/ledger/audit_payload.h"
#include "control/ledger/list_query.h"
#include "control/ledger/transitions.h"
#include "control/stored_record.h"

namespace provost {
namespace {

constexpr std::size_t longest_summary_command = 1024;
constexpr std::size_t most_filter_labels = 64;
// As the partial index has it.
constexpr const char* is_in_flight_sql = "state IN ('authorized', 'running', 'cancelling')";

std::string event_name(OperationState state) {
  return "operation." + std::string(name_of(state));
}

OperationSummary summarize(const Operation& operation) {
  return {.operation_id = operation.operation_id,
          .run_id = operation.run_id,
          .state = operation.state,
          .verdict = operation.verdict,
          .command =
              abbreviate(shell_words(words_of(operation.proposal.action)), longest_summary_command),
          .target = operation.target,
          .labels = operation.proposal.labels,
          .created_at = operation.created_at};
}

// Nothing if the operation is new and may be admitted.
std::optional<Admission> find_obstacle(Transaction& transaction, const Operation& operation) {
  std::optional<Admission> obstacle;
  transaction.for_each(
      "SELECT request_hash, subject, record FROM operations "
      "WHERE tenant = $1 AND operation_id = $2",
      {operation.caller.tenant, operation.operation_id}, [&](const Row& row) {
        if (row.text(0) == operation.request_hash && row.text(1) == operation.caller.subject()) {
          obstacle = Admission{Admission::Outcome::repeated, from_record<Operation>(row.text(2))};
        } else {
          obstacle = Admission{Admission::Outcome::conflict};
        }
      });
  if (!obstacle && transaction.find_integer("SELECT 1 FROM operations WHERE ticket_nonce = $1",
                                            {operation.ticket_nonce})) {
    obstacle = Admission{Admission::Outcome::nonce_used};
  }
  return obstacle;
}

void index_outputs(Transaction& transaction, const Operation& operation) {
  const std::string& tenant = operation.caller.tenant;
  std::int64_t ordinal = 0;
  for (const Artifact& artifact : operation.artifacts) {
    transaction.execute(
        "INSERT INTO artifacts (tenant, artifact_id, operation_id, ordinal, record) "
        "VALUES ($1, $2, $3, $4, $5) "
        "ON CONFLICT (tenant, artifact_id) DO UPDATE SET ordinal = $4, record = $5",
        {tenant, artifact.artifact_id, operation.operation_id, ordinal++, to_record(artifact)});
  }
  for (const Evidence& evidence : operation.evidence) {
    transaction.execute(
        "INSERT INTO evidence (tenant, evidence_id, operation_id, record) VALUES ($1, $2, $3, $4) "
        "ON CONFLICT (tenant, evidence_id) DO UPDATE SET record = $4",
        {tenant, evidence.evidence_id, operation.operation_id, to_record(evidence)});
  }
}

[[noreturn]] void refuse_move(OperationState from, const Operation& operation,
                              std::string_view cause) {
  throw Error(ErrorKind::conflict, "the operation " + operation.operation_id + " cannot go from " +
                                       std::string(name_of(from)) + " to " +
                                       std::string(name_of(operation.state)) + ": " +
                                       std::string(cause));
}

}  // namespace

LedgerDraft::LedgerDraft(std::optional<OperationState> from, const Operation& operation)
    : summary(write_record(JsonTextWriter::text_of(summarize(operation)))),
      record(write_record(JsonTextWriter::text_of(operation))),
      audit_payload(from ? transition_payload(*from, operation) : admission_payload(operation)) {}

Admission Ledger::admit(Transaction& transaction, const Operation& operation,
                        std::optional<LedgerDraft> draft) {
  lease_.check(transaction);
  if (!is_initial(operation.state)) {
    throw Error(ErrorKind::conflict, "the operation " + operation.operation_id +
                                         " cannot begin as " +
                                         std::string(name_of(operation.state)));
  }
  if (std::optional<Admission> obstacle = find_obstacle(transaction, operation)) {
    return std::move(*obstacle);
  }
  const std::string& tenant = operation.caller.tenant;
  LedgerDraft entry = draft ? std::move(*draft) : LedgerDraft(std::nullopt, operation);
  transaction.execute(
      "INSERT INTO operations (tenant, operation_id, run_id, subject, request_hash, ticket_nonce, "
      "state, epoch, created_at, summary, record, environment_id) "
      "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
      {tenant, operation.operation_id, operation.run_id, operation.caller.subject(),
       operation.request_hash, operation.ticket_nonce, name_of(operation.state), lease_.epoch(),
       format_time(operation.created_at), entry.summary, entry.record, operation.environment_id});
  for (const auto& [name, value] : operation.proposal.labels) {
    transaction.execute(
        "INSERT INTO operation_labels (tenant, operation_id, name, value, created_at) "
        "VALUES ($1, $2, $3, $4, $5)",
        {tenant, operation.operation_id, name, value, format_time(operation.created_at)});
  }
  return {.head = audit_.append_canonical(transaction, tenant, event_name(operation.state),
                                          std::move(entry.audit_payload))};
}

AuditHead Ledger::advance(Transaction& transaction, OperationState from, const Operation& operation,
                          std::optional<LedgerDraft> draft) {
  if (!is_legal_transition(from, operation.state)) {
    refuse_move(from, operation, "the ledger has no such transition");
  }
  return revise(transaction, from, operation, event_name(operation.state), std::move(draft));
}

AuditHead Ledger::revise(Transaction& transaction, OperationState from, const Operation& operation,
                         const std::string& event, std::optional<LedgerDraft> draft) {
  lease_.check(transaction);
  require_not_anothers(transaction, from, operation);
  LedgerDraft entry = draft ? std::move(*draft) : LedgerDraft(from, operation);
  const std::string& tenant = operation.caller.tenant;
  const std::size_t changed = transaction.execute(
      "UPDATE operations SET state = $4, epoch = $5, summary = $6, record = $7, environment_id = "
      "$8 "
      "WHERE tenant = $1 AND operation_id = $2 AND state = $3",
      {tenant, operation.operation_id, name_of(from), name_of(operation.state), lease_.epoch(),
       entry.summary, entry.record, operation.environment_id});
  if (changed == 0) {
    const std::optional<std::string> stored = transaction.find_text(
        "SELECT state FROM operations WHERE tenant = $1 AND operation_id = $2",
        {tenant, operation.operation_id});
    refuse_move(from, operation, "it is " + stored.value_or("not in the ledger"));
  }
  if (from == OperationState::awaiting_approval) {
    transaction.execute(
        "UPDATE operations SET ticket_nonce = $3 WHERE tenant = $1 AND operation_id = $2",
        {tenant, operation.operation_id, operation.ticket_nonce});
  }
  index_outputs(transaction, operation);
  return audit_.append_canonical(transaction, tenant, event, std::move(entry.audit_payload));
}

void Ledger::amend(Transaction& transaction, const Operation& operation) {
  lease_.check(transaction);
  if (!is_in_flight(operation.state) ||
      transaction.execute(
          "UPDATE operations SET record = $4 WHERE tenant = $1 AND operation_id = "
          "$2 AND state = $3",
          {operation.caller.tenant, operation.operation_id, name_of(operation.state),
           write_record(JsonTextWriter::text_of(operation))}) == 0) {
    refuse_move(operation.state, operation, "it is not in flight in that state");
  }
  index_outputs(transaction, operation);
}

void Ledger::save_receipt(Transaction& transaction, const Operation& operation,
                          const std::string& receipt) {
  transaction.execute(
      "INSERT INTO receipts (tenant, operation_id, receipt) VALUES ($1, $2, $3) "
      "ON CONFLICT (tenant, operation_id) DO UPDATE SET receipt = $3",
      {operation.caller.tenant, operation.operation_id, receipt});
}

std::optional<Operation> Ledger::find(const std::string& tenant,
                                      const std::string& operation_id) const {
  return find_record<Operation>(
      database_.read(), "SELECT record FROM operations WHERE tenant = $1 AND operation_id = $2",
      {tenant, operation_id});
}

std::optional<std::string> Ledger::find_id_by_nonce(const std::string& tenant,
                                                    const std::string& nonce) const {
  return database_.read().find_text(
      "SELECT operation_id FROM operations WHERE tenant = $1 AND ticket_nonce = $2",
      {tenant, nonce});
}

std::optional<std::string> Ledger::find_subject(const std::string& tenant,
                                                const std::string& operation_id) const {
  return database_.read().find_text(
      "SELECT subject FROM operations WHERE tenant = $1 AND operation_id = $2",
      {tenant, operation_id});
}

std::optional<OperationState> Ledger::find_state(const std::string& tenant,
                                                 const std::string& operation_id) const {
  const std::optional<std::string> name = database_.read().find_text(
      "SELECT state FROM operations WHERE tenant = $1 AND operation_id = $2",
      {tenant, operation_id});
  return name ? enum_named<OperationState>(*name) : std::nullopt;
}

std::optional<std::string> Ledger::find_receipt(const std::string& tenant,
                                                const std::string& operation_id) const {
  return database_.read().find_text(
      "SELECT receipt FROM receipts WHERE tenant = $1 AND operation_id = $2",
      {tenant, operation_id});
}

std::optional<Artifact> Ledger::find_artifact(const std::string& tenant,
                                              const std::string& artifact_id) const {
  return find_record<Artifact>(
      database_.read(), "SELECT record FROM artifacts WHERE tenant = $1 AND artifact_id = $2",
      {tenant, artifact_id});
}

std::optional<Evidence> Ledger::find_evidence(const std::string& tenant,
                                              const std::string& evidence_id) const {
  return find_record<Evidence>(database_.read(),
                               "SELECT record FROM evidence WHERE tenant = $1 AND evidence_id = $2",
                               {tenant, evidence_id});
}

std::vector<OperationSummary> Ledger::list(const std::string& tenant,
                                           const std::optional<std::string>& subject,
                                           const OperationFilter& filter) const {
  validate_count(filter.limit, longest_list, "operations in one list");
  validate_count(filter.labels.size(), most_filter_labels, "labels");
  const GrowingQuery query = operation_list_query(tenant, subject, filter);
  return list_records<OperationSummary>(database_.read(), query.sql, query.parameters);
}

std::vector<Artifact> Ledger::artifacts_of(const std::string& tenant,
                                           const std::string& operation_id) const {
  return list_records<Artifact>(
      database_.read(),
      "SELECT record FROM artifacts WHERE tenant = $1 AND operation_id = $2 ORDER BY ordinal",
      {tenant, operation_id});
}

Ledger::Keys Ledger::own_where(std::string_view condition) const {
  Keys found;
  database_.read().for_each(
      "SELECT tenant, operation_id FROM operations WHERE " + std::string(condition) + " AND " +
          holder_in("operations") + " = $1",
      {lease_.replica_id()}, [&](const Row& row) { found.emplace_back(row.text(0), row.text(1)); });
  return found;
}

Ledger::Keys Ledger::unknown() const {
  return own_where("state = 'unknown'");
}

Ledger::Keys Ledger::in_flight() const {
  return own_where(is_in_flight_sql);
}

std::vector<Operation> Ledger::abandoned() const {
  return list_records<Operation>(database_.read(),
                                 "SELECT record FROM operations WHERE epoch < $1 AND " +
                                     holder_in("operations") + " = $2 AND " + is_in_flight_sql,
                                 {lease_.epoch(), lease_.replica_id()});
}

void Ledger::hand_over(Transaction& transaction, const std::string& tenant,
                       const std::string& operation_id, std::int64_t epoch) {
  lease_.check(transaction);
  transaction.execute(
      "UPDATE operations SET epoch = $3 "
      "WHERE tenant = $1 AND operation_id = $2 AND state = 'awaiting_approval'",
      {tenant, operation_id, epoch});
}

std::vector<Operation> Ledger::take_over(Transaction& transaction, const std::string& replica_id) {
  const std::string is_theirs = holder_in("operations") + " = $1";
  for (const char* is_open :
       {"state IN ('awaiting_approval', 'needs_human')", "state = 'unknown'"}) {
    transaction.execute("UPDATE operations SET epoch = $2 WHERE " + is_theirs + " AND " + is_open,
                        {replica_id, lease_.epoch()});
  }
  std::vector<Operation> taken = list_records<Operation>(
      transaction, "SELECT record FROM operations WHERE " + is_theirs + " AND " + is_in_flight_sql,
      {replica_id});
  for (Operation& operation : taken) {
    const bool was_dispatched = operation.state != OperationState::authorized;
    if (was_dispatched && operation.proposal.call() != nullptr) {
      operation.call.taken_from = replica_id;
    } else if (was_dispatched) {
      operation.warnings.push_back("its replica " + replica_id +
                                   " went away, with any network events that it had noted");
    }
    operation.trace.push_back({std::string(take_over_step), Stage::action, now()});
    revise(transaction, operation.state, operation, "operation.taken_over");
  }
  return taken;
}

void Ledger::claim(Transaction& transaction, const std::string& tenant,
                   const std::string& operation_id) {
  lease_.check(transaction);
  transaction.execute("UPDATE operations SET epoch = $3 WHERE tenant = $1 AND operation_id = $2",
                      {tenant, operation_id, lease_.epoch()});
}

void Ledger::require_not_anothers(Transaction& transaction, OperationState from,
                                  const Operation& operation) const {
  if (!lease_.is_shared() || !is_in_flight(from)) {
    return;
  }
  const std::optional<std::string> other = transaction.find_text(
      "SELECT replica_id FROM replicas WHERE is_present = 1 AND replica_id <> $3 AND replica_id = "
      "(SELECT " +
          holder_in("operations") + " FROM operations WHERE tenant = $1 AND operation_id = $2)",
      {operation.caller.tenant, operation.operation_id, lease_.replica_id()});
  if (other) {
    refuse_move(from, operation, "the replica " + *other + " has it");
  }
}

}  // namespace provost
