// Retention, garbage collection, and the care of volumes. All methods block, and are safe to call
// from many threads.
#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "contract/housekeeping_report.h"
#include "contract/identity.h"
#include "contract/volume.h"

namespace provost {

class Harness;
struct Services;

class Housekeeping {
 public:
  // Collects in the background from now on, at the operator's interval.
  Housekeeping(Services& services, Harness& harness, std::function<Duration()> upload_retention);

  // For the owner, since it spans all tenants. Waits for a collection that is under way. With
  // `audit_age`, it also erases the audit payloads that are older.
  HousekeepingReport collect(const Identity& caller, bool dry_run,
                             std::optional<Duration> audit_age);

  // Only the owner may name another tenant. An agent sees no other subject's home, and may remove
  // only its own.
  std::vector<Volume> volumes(const Identity& caller, const std::optional<std::string>& tenant);
  Volume remove_volume(const Identity& caller, const std::optional<std::string>& tenant,
                       VolumeKind kind, const std::string& name);

 private:
  HousekeepingReport collect_now(bool dry_run, std::optional<Duration> audit_age,
                                 const std::stop_token& stop);
  void collect_regularly(const std::stop_token& stop);

  Services& services_;
  Harness& harness_;
  std::function<Duration()> upload_retention_;
  std::mutex collecting_;
  std::jthread collector_;
};

}  // namespace provost
