// One collection over all tenants. It reads a page and writes a small batch at a time, so other
// work never waits long for the database, and it can be cut off anywhere.
#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "contract/housekeeping_report.h"
#include "contract/operator_settings.h"

namespace provost {

struct Services;

struct CollectionOrder {
  Retention retention;
  Duration upload_retention{};
  bool dry_run = false;
  std::optional<Duration> audit_age;  // audit payloads that are older are erased
  std::function<void(const std::string& tenant, const std::string& snapshot_id)> remove_snapshot;
  std::stop_token stop;
};

// Throws if it cannot find out what is still needed. A removal that fails is among the problems.
HousekeepingReport run_collection(Services& services, const CollectionOrder& order);

}  // namespace provost
