// One guest in namespaces and cgroups of its own. It is set up in two parts (containment/plan.h),
// and can run nothing before the second. Dropping it kills it; what else it holds on the host is
// noted in its folder.
#pragma once

#include <string>
#include <vector>

#include "contract/collection.h"
#include "execution/providers/guest_connection.h"
#include "execution/providers/local/cgroup.h"
#include "execution/providers/local/environment_folder.h"
#include "execution/providers/local/layout.h"
#include "execution/providers/local/local_host.h"

namespace provost {

class Sandbox {
 public:
  // Starts the first part, and does not wait for it.
  Sandbox(LocalHost& host, const EnvironmentFolder& folder, const SandboxLimits& limits,
          IdScope scope = IdScope::one_user);

  // Whether it is what the constructor would make now. Ask after await_set_up().
  bool is_current(const SandboxLimits& limits) const;

  // Starts the second part. `folder` is where its own is by now.
  WorkspaceLayers add_workspace(const EnvironmentFolder& folder, const EnvironmentSpec& spec,
                                const std::optional<NetworkSetUp>& network);

  // Waits for the parts that have been started. Nothing if they went well.
  std::optional<GuestFailure> await_set_up();

  GuestConnection& guest() { return guest_; }
  Process& process() { return launched_.process; }
  Cgroup& cgroup() { return cgroup_; }
  void kill_and_wait() const { launched_.process.kill_and_wait(); }

 private:
  Launched launch(const EnvironmentFolder& folder);
  void send_plan(const std::string& plan);

  LocalHost& host_;
  SandboxLimits limits_;
  // Both are read before the launch, so a change during it counts as one after it.
  std::string template_digest_;
  std::vector<MountEntry> host_mounts_;
  Layout layout_;
  Cgroup cgroup_;
  Launched launched_;
  GuestConnection guest_;
  int unanswered_plans_ = 0;
};

}  // namespace provost
