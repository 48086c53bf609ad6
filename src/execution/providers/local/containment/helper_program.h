// The inside of a helper sandbox, whose first process is no guest and runs one program.
#pragma once

#include <vector>

#include "base/descriptor.h"
#include "execution/providers/local/containment/plan.h"

namespace provost {

// Answers `ready` if the program succeeds, and else `failed` with its exit code as the error
// number. Ends the sandbox then, or as soon as the daemon hangs up.
[[noreturn]] void run_helper_program(int socket, const HelperPlan& plan,
                                     const std::vector<Descriptor>& descriptors);

}  // namespace provost
