// The tasks of a comparison, in the files that `task run` and `submit` take.
#pragma once

#include <string>
#include <vector>

#include "insight/evaluation/comparison.h"

namespace provost::evaluation {

// Throws `invalid`, naming file and line, also for a task that could not run again and again,
// or that would show the user's own home to a sandbox.
std::vector<ComparedTask> read_task_set(const std::vector<std::string>& paths,
                                        const trial::ApiClient& daemon);

}  // namespace provost::evaluation
