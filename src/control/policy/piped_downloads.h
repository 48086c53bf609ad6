// Sees `curl ... | sh` and its like. As with all patterns of commands, a script can hide one.
#pragma once

#include <vector>

#include "control/policy/commands.h"

namespace provost {

// Whether what curl or wget gets is piped or substituted into a shell or an interpreter, or is
// saved and then run.
bool runs_download(const std::vector<SeenCommand>& commands);

}  // namespace provost
