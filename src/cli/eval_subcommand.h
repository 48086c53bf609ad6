// `provost eval`. The CLI only hands over to provost-eval, which reads the same flags.
#pragma once

#include <vector>

#include "cli/subcommand.h"

namespace provost::cli {

std::vector<Subcommand> eval_subcommands();

}  // namespace provost::cli
