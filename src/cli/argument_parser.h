// Reads a subcommand's flags and operands.
#pragma once

#include <string>
#include <vector>

#include "cli/subcommand.h"

namespace provost::cli {

// `words` follow the subcommand's name. Throws for bad usage, naming the cause and the nearest
// flag. With --help among the flags, nothing else is judged.
Arguments parse_arguments(const Subcommand& subcommand, std::vector<std::string> words);

}  // namespace provost::cli
