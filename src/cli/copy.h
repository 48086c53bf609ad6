// `provost cp`: one side or both are ENV:PATH.
#pragma once

#include "cli/subcommand.h"

namespace provost::cli {

int copy(const Arguments& arguments);

}  // namespace provost::cli
