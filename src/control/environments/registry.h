// The record of every environment, kept after it is gone.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "contract/environment_record.h"
#include "control/audit/audit_log.h"
#include "store/lease.h"

namespace provost {

// Lists come newest first.
struct EnvironmentFilter {
  std::optional<EnvironmentState> state;
  std::size_t limit = 100;
  bool living = false;  // only living ones; with no `state`, only those that are not gone
  std::map<std::string, std::string> labels;
};

[[noreturn]] void refuse_taken_name(const std::string& name);

class EnvironmentRegistry {
 public:
  static constexpr std::size_t longest_list = 10'000;

  EnvironmentRegistry(Database& database, const Lease& lease, AuditLog& audit)
      : database_(database), lease_(lease), audit_(audit) {}

  // Adds or replaces the record. It is audited when new, and when it becomes failed, quarantined
  // or destroyed; a living one at every change of state. Throws `conflict` for a change of state
  // after `destroyed`.
  void save(Transaction& transaction, const EnvironmentRecord& environment);

  std::optional<EnvironmentRecord> find(const std::string& tenant,
                                        const std::string& environment_id) const;
  // The latest that has had this name. With a subject, only that one's.
  std::optional<EnvironmentRecord> find_by_name(const std::string& tenant,
                                                const std::optional<std::string>& subject,
                                                const std::string& name) const;
  std::optional<EnvironmentRecord> find_by_workspace(const std::string& tenant,
                                                     const std::string& workspace_id) const;

  // With a subject, only that one's. Throws `invalid` for a limit over `longest_list`.
  std::vector<EnvironmentRecord> list(const std::string& tenant,
                                      const std::optional<std::string>& subject,
                                      const EnvironmentFilter& filter) const;

  // For recovery: in every tenant, those in any state but `destroyed` that are this daemon's, or
  // that replica's.
  std::vector<EnvironmentRecord> not_destroyed() const;
  std::vector<EnvironmentRecord> not_destroyed(const std::string& replica_id) const;

  // Saving a record makes it this daemon's. This makes it the work of another epoch.
  static void hand_to(Transaction& transaction, const EnvironmentRecord& environment,
                      std::int64_t epoch);

 private:
  Database& database_;
  const Lease& lease_;
  AuditLog& audit_;
};

}  // namespace provost
