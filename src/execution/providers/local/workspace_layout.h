#pragma once

#include "contract/collection.h"
#include "contract/environment_spec.h"
#include "execution/providers/local/layout.h"
#include "execution/providers/local/local_host.h"

namespace provost {

struct PlannedWorkspace {
  WorkspacePlan plan;
  WorkspaceLayers layers;
  bool image_has_git = false;  // its folder that is the workspace has a `.git` folder
};

// Places /workspace: empty, the host folder itself, or copy-on-write over a host folder, a captured
// base or the image's folder at private_path("image-workspace"). A snapshot lies on top of those.
void lay_out_workspace(const LocalHost& host, const EnvironmentSpec& spec, Layout& layout,
                       PlannedWorkspace& planned);

}  // namespace provost
