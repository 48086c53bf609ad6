#pragma once

#include "contract/environment_spec.h"
#include "execution/providers/local/layout.h"

namespace provost {

// Places /workspace: empty, copy-on-write over a host folder, or the host folder itself.
void lay_out_workspace(const EnvironmentSpec& spec, Layout& layout, PlannedSandbox& planned);

}  // namespace provost
