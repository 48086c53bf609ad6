#include "control/environments/snapshot_registry.h"

#include "contract/validation.h"
#include "control/stored_record.h"

namespace provost {

void SnapshotRegistry::add(const SnapshotRecord& snapshot) {
  Transaction transaction = database_.begin();
  lease_.check(transaction);
  transaction.execute(
      "INSERT INTO snapshots (tenant, snapshot_id, environment_id, subject, created_at, record) "
      "VALUES ($1, $2, $3, $4, $5, $6)",
      {snapshot.tenant, snapshot.snapshot_id, snapshot.environment_id, snapshot.subject,
       format_time(snapshot.created_at), to_record(snapshot)});
  audit_.append(transaction, snapshot.tenant, "snapshot.created",
                {{"snapshot_id", snapshot.snapshot_id},
                 {"environment_id", snapshot.environment_id},
                 {"subject", snapshot.subject}});
  transaction.commit();
}

void SnapshotRegistry::remove(const Identity& caller, const std::string& snapshot_id) {
  Transaction transaction = database_.begin();
  lease_.check(transaction);
  if (transaction.execute("DELETE FROM snapshots WHERE tenant = $1 AND snapshot_id = $2",
                          {caller.tenant, snapshot_id}) > 0) {
    audit_.append(transaction, caller.tenant, "snapshot.removed",
                  {{"snapshot_id", snapshot_id}, {"subject", caller.subject()}});
    transaction.commit();
  }
}

std::optional<SnapshotRecord> SnapshotRegistry::find(const std::string& tenant,
                                                     const std::string& snapshot_id) const {
  return find_record<SnapshotRecord>(
      database_.read(), "SELECT record FROM snapshots WHERE tenant = $1 AND snapshot_id = $2",
      {tenant, snapshot_id});
}

std::vector<SnapshotRecord> SnapshotRegistry::list(const std::string& tenant,
                                                   const std::optional<std::string>& subject,
                                                   const std::optional<std::string>& environment_id,
                                                   std::size_t limit) const {
  validate_count(limit, longest_list, "snapshots in one list");
  return list_records<SnapshotRecord>(
      database_.read(),
      "SELECT record FROM snapshots WHERE tenant = $1 AND ($2 IS NULL OR subject = $2) "
      "AND ($3 IS NULL OR environment_id = $3) ORDER BY created_at DESC, snapshot_id DESC LIMIT $4",
      {tenant, subject, environment_id, static_cast<std::int64_t>(limit)});
}

}  // namespace provost
