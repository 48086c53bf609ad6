// `browser connect`: a port on this machine's loopback that leads to an environment's CDP endpoint,
// with the caller's own credentials.
#pragma once

#include "cli/subcommand.h"

namespace provost::cli {

Subcommand connect_subcommand();

}  // namespace provost::cli
