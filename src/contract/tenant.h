// A tenant, and whether its agents may act.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"

namespace provost {

struct TenantRecord {
  std::string tenant;
  std::optional<Time> stopped_at;
  std::string stopped_by;
  std::string reason;

  static void describe(auto& self, auto& field) {
    field("tenant", self.tenant);
    field("stopped_at", self.stopped_at);
    field("stopped_by", self.stopped_by);
    field("reason", self.reason);
  }
};

struct StopRequest {
  std::string reason;

  static void describe(auto& self, auto& field) { field("reason", self.reason); }
};

// What was under way when its authority was withdrawn.
struct EndedWork {
  std::vector<std::string> operation_ids;
  std::vector<std::string> environment_ids;
  std::vector<std::string> approval_ids;
  std::vector<std::string> in_doubt;  // operations that may have had their effect
};

struct StoppedTenant {
  TenantRecord record;
  EndedWork ended;

  static void describe(auto& self, auto& field) {
    TenantRecord::describe(self.record, field);
    field("operation_ids", self.ended.operation_ids);
    field("environment_ids", self.ended.environment_ids);
    field("approval_ids", self.ended.approval_ids);
    field("in_doubt", self.ended.in_doubt);
  }
};

}  // namespace provost
