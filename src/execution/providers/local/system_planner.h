// Works out the part of a sandbox that is the same for every proposal with the same limits: the
// template, the kernel's files and the storage.
#pragma once

#include <string>

#include "execution/providers/local/cgroup.h"
#include "execution/providers/local/layout.h"
#include "execution/providers/local/local_host.h"

namespace provost {

// `files` is the host folder that holds what commands write.
SystemPlan plan_system(LocalHost& host, const SandboxLimits& limits, const Cgroup& cgroup,
                       const std::string& files, Layout& layout);

// The same for a helper, which has no limits of its own and no storage.
SystemPlan plan_helper_system(LocalHost& host, Layout& layout);

}  // namespace provost
