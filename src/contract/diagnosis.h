// Answers to "what went wrong?", for one operation and for the host.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "contract/operation.h"

namespace provost {

enum class StageStatus : std::uint8_t { not_reached, ok, failed };
constexpr auto names_of(StageStatus) {
  return names("not_reached", "ok", "failed");
}

struct StageReport {
  Stage stage = Stage::request;
  StageStatus status = StageStatus::not_reached;
  std::string detail;

  static void describe(auto& self, auto& field) {
    field("stage", self.stage);
    field("status", self.status);
    field("detail", self.detail);
  }
};

struct Explanation {
  std::string operation_id;
  std::optional<Stage> failed_stage;  // the first that went wrong
  std::string summary;
  std::string next_step;
  std::vector<StageReport> stages;  // all nine, in order

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id);
    field("failed_stage", self.failed_stage);
    field("summary", self.summary);
    field("next_step", self.next_step);
    field("stages", self.stages);
  }
};

// `enforced` is for a protection, and `available` for a feature. `unavailable`: commands run
// without this, and say so. `failed`: commands cannot run.
enum class FindingStatus : std::uint8_t { enforced, available, unavailable, failed };
constexpr auto names_of(FindingStatus) {
  return names("enforced", "available", "unavailable", "failed");
}

// One line of `provost doctor`.
struct Finding {
  std::string name;
  FindingStatus status = FindingStatus::failed;
  std::string detail;
  std::string fix;

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("status", self.status);
    field("detail", self.detail);
    field("fix", self.fix);
  }
};

}  // namespace provost
