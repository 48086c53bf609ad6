// `console`: opens the web console, signed in as whoever runs it.
#pragma once

#include "cli/subcommand.h"

namespace provost::cli {

Subcommand console_subcommand();

}  // namespace provost::cli
