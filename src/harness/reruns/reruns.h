// Running recorded operations again, and what else works on many operations of the ledger. All
// methods block, and are safe to call from many threads.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/json.h"
#include "contract/rerun.h"

namespace provost {

class Harness;
class LiveOperation;
struct Identity;
struct Operation;
struct PackageList;
struct Services;
struct Submission;

// Whoever waits for a replay. If either function throws, the replay is cancelled and cleaned up.
struct ReplayWatcher {
  std::function<void(LiveOperation&)> await_end;
  std::function<void(const std::string& line)> tell_progress;
};

class Reruns {
 public:
  Reruns(Services& services, Harness& harness) : services_(services), harness_(harness) {}

  // Throws `conflict`, and says why, if a new attempt could repeat an outside effect.
  Submission retry(const Identity& caller, const std::string& operation_id);

  ReplayReport replay(const Identity& caller, const ReplayRequest& request,
                      const ReplayWatcher& watcher);

  // Returns their outcomes once their processes are seen to be gone.
  std::vector<std::shared_ptr<const Operation>> cancel(const Identity& caller,
                                                       const Cancellation& which);

  // `id` is an operation's, or a Run's for its first. Both throw `not_found`.
  Manifest manifest(const Identity& caller, const std::string& id);
  PackageList packages(const Identity& caller, const std::string& id);
  // See package_lists.h.
  json::value fetched_packages(const Identity& caller, const std::string& id);

 private:
  Services& services_;
  Harness& harness_;
};

}  // namespace provost
