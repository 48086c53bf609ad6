// Applies patch.diff to the user's own folder: all of it or nothing, and never over their work.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/faults.h"
#include "base/time.h"
#include "execution/workspace/patch/apply_plan.h"

namespace provost {

struct ApplyRequest {
  int patch_file = -1;  // a regular file or a memfd
  std::string folder;
  std::string journal_folder;
  std::optional<ThreeWay> three_way;  // merge files that have changed, rather than refuse them
  Duration patience = std::chrono::seconds(30);  // with another apply to the same folder
  Faults faults;                                 // see folder_transaction.h for the steps
};

enum class ApplyStatus : std::uint8_t { applied, already_applied, refused };

struct ApplyOutcome {
  ApplyStatus status = ApplyStatus::refused;
  std::vector<Obstacle> obstacles;  // every reason for a refusal, by path
  std::vector<std::string> merged;  // the paths that hold changes of both sides
  std::vector<std::string> notes;   // about an earlier apply that was interrupted
};

// Rolls back an interrupted apply to this folder first. Then it checks every file, and changes none
// unless all can be changed. If it throws, it has rolled back, or says that it could not.
ApplyOutcome apply_carefully(const ApplyRequest& request);

}  // namespace provost
