// Runs a task's steps in turn, and keeps the Run's checkpoint: references to operations, and
// nothing of their outcomes.
#pragma once

#include <functional>

#include "contract/task.h"
#include "harness/services.h"

namespace provost {

// Takes a step through the chain, and returns its outcome.
using StepRunner =
    std::function<std::shared_ptr<const Operation>(const TaskStep& step, Proposal proposal)>;

RunReport run_steps(Services& services, const Identity& caller, Task task,
                    const StepRunner& run_step);

// For a task, or for operations that were given the same run_id. Throws `not_found`.
RunReport read_run(Services& services, const Identity& caller, const std::string& run_id);

}  // namespace provost
