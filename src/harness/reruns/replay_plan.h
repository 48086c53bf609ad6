// Which operations a replay is of, and which of them shared an environment.
#pragma once

#include <string>
#include <vector>

#include "contract/environment_record.h"
#include "contract/rerun.h"

namespace provost {

struct Services;

// With `opened`, the steps of a browser that open a page or read all of it are replayed too.
enum class ReplayedPages : std::uint8_t { none, opened };

// Enough of an operation to put it in order. Its record is read again when its turn comes.
struct PlannedStep {
  std::size_t number = 0;  // in the whole replay, from 0
  std::string operation_id;
  Time started_at;
  Time ended_at;  // Time::max() while it runs
};

// Operations that ran in one environment, and so get one again.
struct Scene {
  EnvironmentRecord environment;
  std::vector<PlannedStep> steps;
  std::vector<NetworkEvent> reached;  // one for each host and port
  // Commands that ran there before the last of the steps, and are no part of the replay.
  std::size_t others = 0;
  bool ends_unsaved = false;  // no step took a patch after the last that could change a file
};

struct ReplayPlan {
  std::vector<Scene> scenes;
  std::vector<ReplayedStep> steps;  // all `skipped` so far; those of no scene have their reason
  bool has_checks = false;
};

// Throws `not_found`, or `conflict` if what it needs is no longer kept.
ReplayPlan plan_replay(Services& services, const Identity& caller, const std::string& id,
                       ReplayedPages pages = ReplayedPages::none);

}  // namespace provost
