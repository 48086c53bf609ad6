// Works out what a sandbox for one spec looks like inside.
#pragma once

#include <string>
#include <vector>

#include "base/descriptor.h"
#include "contract/collection.h"
#include "execution/providers/local/cgroup.h"
#include "execution/providers/local/containment/plan.h"
#include "execution/providers/local/local_host.h"

namespace provost {

struct PlannedSandbox {
  SandboxPlan plan;
  std::vector<Descriptor> descriptors;  // those that the plan refers to
  WorkspaceLayers layers;
};

// `files` is the host folder that holds what commands write. Throws `unsupported` for a spec that
// this host cannot give.
PlannedSandbox plan_sandbox(LocalHost& host, const EnvironmentSpec& spec,
                            const SandboxLimits& limits, const Cgroup& cgroup,
                            const std::string& files);

}  // namespace provost
