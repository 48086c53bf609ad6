// Runs recorded operations again where nothing of their first run is left, and compares.
#pragma once

#include "harness/reruns/replay_plan.h"
#include "harness/reruns/reruns.h"

namespace provost {

ReplayReport run_replay(Services& services, Harness& harness, const Identity& caller,
                        const ReplayRequest& request, const ReplayWatcher& watcher,
                        ReplayedPages pages = ReplayedPages::none);

}  // namespace provost
