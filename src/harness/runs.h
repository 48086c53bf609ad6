// Runs a task's steps in turn, and keeps the Run's checkpoint: references to operations, and
// nothing of their outcomes.
#pragma once

#include "contract/task.h"
#include "harness/harness.h"
#include "harness/services.h"

namespace provost {

RunReport run_steps(Services& services, Harness& harness, const Identity& caller, Task task,
                    const Harness::StepListener& on_step);

// For a task, or for operations that were given the same run_id. Throws `not_found`.
RunReport read_run(Services& services, const Identity& caller, const std::string& run_id);

}  // namespace provost
