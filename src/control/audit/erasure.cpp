#include "control/audit/erasure.h"

#include "control/audit/format/timestamp.h"

namespace provost {

std::vector<std::int64_t> erasable_payloads(Database& database, const std::string& tenant,
                                            std::int64_t after, Time cutoff, std::int64_t limit) {
  const std::string before = format_time(cutoff);
  std::vector<std::int64_t> found;
  bool is_old = true;
  database.read().for_each(
      "SELECT sequence, time FROM audit_records WHERE tenant = $1 AND sequence > $2 "
      "AND payload IS NOT NULL AND event NOT IN ($3, $5) ORDER BY sequence LIMIT $4",
      {tenant, after, audit_erasure_event, limit, audit_timestamp_event}, [&](const Row& row) {
        is_old = is_old && row.text(1) < before;
        if (is_old) {
          found.push_back(row.integer(0));
        }
      });
  return found;
}

void erase_payloads(Transaction& transaction, AuditLog& audit, const std::string& tenant,
                    std::int64_t first, std::int64_t last) {
  transaction.execute(
      "UPDATE audit_records SET salt = NULL, payload = NULL "
      "WHERE tenant = $1 AND sequence BETWEEN $2 AND $3 AND event NOT IN ($4, $5)",
      {tenant, first, last, audit_erasure_event, audit_timestamp_event});
  audit.append_canonical(transaction, tenant, std::string(audit_erasure_event),
                         erasure_payload(last));
}

}  // namespace provost
