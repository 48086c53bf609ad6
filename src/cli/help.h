// The text of --help.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/subcommand.h"

namespace provost::cli {

// Of every subcommand, or of those whose first word is `group`.
std::string overview(const std::vector<Subcommand>& catalog, std::string_view group = {});

std::string manual(const Subcommand& subcommand);

}  // namespace provost::cli
