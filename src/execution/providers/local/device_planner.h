// Shows the device nodes that an environment was granted, each under its own path.
#pragma once

#include <string>
#include <vector>

#include "execution/providers/local/layout.h"

namespace provost {

// Throws `unsupported` for a path that is no device node, or one that the daemon cannot open.
void lay_out_devices(const std::vector<std::string>& paths, const std::string& environment_folder,
                     const IdMapping& ids, Layout& layout);

}  // namespace provost
