// Shows a list of packages that the daemon has sent in CycloneDX.
#pragma once

#include <string>

#include "cli/subcommand.h"

namespace provost::cli {

// As it is with --json, and else as a table.
void show_packages(const Arguments& arguments, const std::string& reply);

}  // namespace provost::cli
