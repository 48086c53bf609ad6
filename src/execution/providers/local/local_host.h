// What all local environments of one daemon share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "contract/commons.h"
#include "contract/environment_spec.h"
#include "execution/providers/local/cgroup_parents.h"
#include "execution/providers/local/host_template.h"
#include "execution/providers/local/id_mapping.h"
#include "execution/providers/local/launcher.h"
#include "execution/providers/local/limits.h"

namespace provost {

// Every path is a real path.
struct LocalOptions {
  std::string folder;  // the provider's own
  std::string guest_program;
  std::string collector_program;
  std::vector<std::string> own_paths;  // Provost's state and config, never visible inside
  std::vector<std::string> owner_homes;
  std::function<ResourceBudget()> default_limits;
  Shelf* shelf = nullptr;  // null: no other daemon needs its stored files, or has any
};

struct LocalHost {
  LocalOptions options;
  std::string environments_folder = options.folder + "/environments";
  CgroupParents cgroups = claim_own_cgroups();
  HostCapacity capacity = HostCapacity::measure();
  Launcher launcher{options.guest_program};
  IdMapping ids{launcher};
  HostTemplate system{options.folder + "/template"};
};

}  // namespace provost
