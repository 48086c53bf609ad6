// The fresh environment of one scene of a replay. Letting go of it ends what runs there, and
// destroys it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "harness/harness.h"
#include "harness/reruns/replay_plan.h"

namespace provost {

class ReplaySite {
 public:
  // Throws if a living environment cannot be made.
  ReplaySite(Services& services, Harness& harness, const Identity& caller,
             const ReplayRequest& request, const Scene& scene, std::string run_id);
  ReplaySite(const ReplaySite&) = delete;
  ReplaySite& operator=(const ReplaySite&) = delete;
  ~ReplaySite();

  // Sends the operation's proposal through the chain, with only the reading part of its grants.
  std::shared_ptr<LiveOperation> start(const Operation& original);

 private:
  EnvironmentSpec rebuilt(EnvironmentSpec spec) const;
  void create_living();

  Services& services_;
  Harness& harness_;
  const Identity& caller_;
  const ReplayRequest& request_;
  const Scene& scene_;
  std::string run_id_;
  std::shared_ptr<EnvironmentSlot> slot_ = new_environment_slot();
  std::optional<EnvironmentSpec> spec_;  // what each proposal names
  std::vector<std::shared_ptr<LiveOperation>> running_;
};

}  // namespace provost
