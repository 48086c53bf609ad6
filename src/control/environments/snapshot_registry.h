// The record of every snapshot. Adding and removing one is audited, and durable on return.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contract/environment_requests.h"
#include "control/audit/audit_log.h"
#include "store/lease.h"

namespace provost {

class SnapshotRegistry {
 public:
  static constexpr std::size_t longest_list = 10'000;

  SnapshotRegistry(Database& database, const Lease& lease, AuditLog& audit)
      : database_(database), lease_(lease), audit_(audit) {}

  void add(const SnapshotRecord& snapshot);
  // Safe to repeat.
  void remove(const Identity& caller, const std::string& snapshot_id);

  std::optional<SnapshotRecord> find(const std::string& tenant,
                                     const std::string& snapshot_id) const;
  // Newest first. Throws `invalid` for a limit over `longest_list`.
  std::vector<SnapshotRecord> list(const std::string& tenant,
                                   const std::optional<std::string>& subject,
                                   const std::optional<std::string>& environment_id,
                                   std::size_t limit) const;

 private:
  Database& database_;
  const Lease& lease_;
  AuditLog& audit_;
};

}  // namespace provost
