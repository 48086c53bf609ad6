// Comparing what a Run's commands did on the two versions: outcomes, output and files.
#pragma once

#include <string>

#include "insight/rollout/findings.h"
#include "insight/rollout/trial.h"

namespace provost::rollout {

// Returns why the Run does not count as compared, or nothing if it does. It can have findings
// either way.
std::string compare_behaviour(const Studio& studio, const Trial& trial, Findings& findings);

}  // namespace provost::rollout
