// `op cancel` for all the live operations of a Run, or with some labels.
#pragma once

#include "cli/subcommand.h"

namespace provost::cli {

int cancel_matching(const Arguments& arguments);

}  // namespace provost::cli
