// Copies of the audit heads in a file outside the database, one line for each tenant. They expose
// a database whose tail was cut together with its head, or that was replaced by an older copy.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/descriptor.h"
#include "base/time.h"
#include "control/audit/audit_log.h"

namespace provost {

class AuditAnchors {
 public:
  static constexpr Duration default_interval = std::chrono::seconds(10);

  // Saves in the background at each interval, and once more when destroyed.
  AuditAnchors(Database& database, const AuditLog& audit, std::string path,
               Duration interval = default_interval);
  AuditAnchors(const AuditAnchors&) = delete;
  AuditAnchors& operator=(const AuditAnchors&) = delete;
  ~AuditAnchors() = default;

  // Writes only heads that are on disk, and keeps an anchor that the log no longer contains.
  void save();

  // Verifies the tenant's live log, also against its anchor.
  AuditReport verify(const std::string& tenant) const;

 private:
  void save_until(const std::stop_token& stop, Duration interval);

  Database& database_;
  const AuditLog& audit_;
  std::string path_;
  Descriptor folder_;
  std::mutex save_mutex_;
  std::jthread saver_;
};

}  // namespace provost
