// provost-eval as `provost eval`.
#pragma once

#include "cli/subcommand.h"

namespace provost::evaluation {

// Returns the exit code.
int run_evaluation(const cli::Arguments& arguments);

}  // namespace provost::evaluation
