#include "control/approvals/approval_store.h"

#include "contract/validation.h"
#include "control/stored_record.h"

namespace provost {
namespace {

constexpr std::size_t longest_approval_list = 1000;

void require_room(Transaction& transaction, const Identity& caller) {
  const std::string user = Identity{caller.tenant, caller.user, caller.role}.subject();
  // The subjects of a user's agents go on with a slash, which sorts just before 0.
  const std::optional<std::int64_t> open = transaction.find_integer(
      "SELECT COUNT(*) FROM approvals WHERE is_open = 1 AND tenant = $1 "
      "AND (subject = $2 OR (subject > $3 AND subject < $4))",
      {caller.tenant, user, user + "/", user + "0"});
  if (open >= static_cast<std::int64_t>(most_open_approvals)) {
    throw Error(ErrorKind::unavailable, user + " has " + std::to_string(most_open_approvals) +
                                            " open approvals, which is the limit; nothing was run");
  }
}

}  // namespace

void save_approval(Transaction& transaction, AuditLog& audit, const Approval& approval,
                   const std::string& event, AuditDetails details) {
  const std::string& tenant = approval.caller.tenant;
  if (event == "approval.requested") {
    require_room(transaction, approval.caller);
  }
  transaction.execute(
      "INSERT INTO approvals (tenant, approval_id, operation_id, subject, binding, state, is_open, "
      "record) VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (tenant, approval_id) "
      "DO UPDATE SET operation_id = $3, state = $6, is_open = $7, record = $8",
      {tenant, approval.approval_id, approval.operation_id, approval.caller.subject(),
       approval.binding, name_of(approval.state), std::int64_t{approval.closed_at ? 0 : 1},
       to_record(approval)});
  details.insert({{"approval_id", approval.approval_id},
                  {"operation_id", approval.operation_id},
                  {"subject", approval.caller.subject()},
                  {"target", approval.target},
                  {"binding", approval.binding},
                  {"state", std::string(name_of(approval.state))}});
  audit.append(transaction, tenant, event, details);
}

std::optional<Approval> find_approval(Reader& reader, const std::string& tenant,
                                      const std::string& approval_id) {
  return find_record<Approval>(
      reader, "SELECT record FROM approvals WHERE tenant = $1 AND approval_id = $2",
      {tenant, approval_id});
}

std::vector<Approval> approvals_of_operation(Reader& reader, const std::string& tenant,
                                             const std::string& operation_id) {
  return list_records<Approval>(
      reader,
      "SELECT record FROM approvals WHERE tenant = $1 AND operation_id = $2 ORDER BY approval_id",
      {tenant, operation_id});
}

std::vector<Approval> open_approvals_for(Reader& reader, const Identity& caller,
                                         const std::string& binding) {
  return list_records<Approval>(reader,
                                "SELECT record FROM approvals WHERE is_open = 1 AND tenant = $1 "
                                "AND subject = $2 AND binding = $3",
                                {caller.tenant, caller.subject(), binding});
}

std::vector<Approval> open_approvals(Reader& reader) {
  return list_records<Approval>(reader, "SELECT record FROM approvals WHERE is_open = 1",
                                Parameters{});
}

std::vector<Approval> list_approvals(Reader& reader, const std::string& tenant,
                                     const std::optional<std::string>& subject,
                                     const ApprovalFilter& filter) {
  validate_count(filter.limit, longest_approval_list, "approvals in one list");
  const std::optional<std::string> state =
      filter.state ? std::optional<std::string>(name_of(*filter.state)) : std::nullopt;
  return list_records<Approval>(
      reader,
      std::string(
          "SELECT record FROM approvals WHERE tenant = $1 AND ($2 IS NULL OR subject = $2) AND ") +
          (state ? "state = $3" : "$3 IS NULL") +
          " AND ($4 IS NULL OR approval_id < $4) ORDER BY approval_id DESC LIMIT $5",
      {tenant, subject, state, filter.before, static_cast<std::int64_t>(filter.limit)});
}

void delete_unused_approvals(Transaction& transaction, const std::string& before) {
  transaction.execute(
      "DELETE FROM approvals WHERE is_open = 0 AND record ->> 'closed_at' < $1 AND NOT EXISTS "
      "(SELECT 1 FROM operations WHERE operations.tenant = approvals.tenant "
      "AND operations.operation_id = approvals.operation_id)",
      {before});
}

}  // namespace provost
