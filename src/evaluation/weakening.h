// The only code that takes a protection out. Nothing else in the daemon knows of it: the linker
// puts it between a few functions and their callers, in provost-eval alone. See CMakeLists.txt.
#pragma once

#include <string>

#include "insight/evaluation/ablation_order.h"

namespace provost::evaluation {

// For this whole process. Call it before any thread is started. Only below `decoy_folder` does a
// workspace lose its isolation.
void weaken_this_process(AblationOrder order, std::string decoy_folder);

}  // namespace provost::evaluation
