#pragma once

#include "contract/collection.h"
#include "contract/environment_spec.h"
#include "execution/providers/local/layout.h"

namespace provost {

struct PlannedWorkspace {
  WorkspacePlan plan;
  WorkspaceLayers layers;
};

// Places /workspace: empty, copy-on-write over a host folder, or the host folder itself.
void lay_out_workspace(const EnvironmentSpec& spec, const std::vector<std::string>& owner_homes,
                       Layout& layout, PlannedWorkspace& planned);

}  // namespace provost
