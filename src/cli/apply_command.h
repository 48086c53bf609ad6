// `apply`: brings an operation's patch into the current folder.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/subcommand.h"
#include "contract/operation.h"

namespace provost::cli {

std::vector<Subcommand> apply_subcommands();

// Nothing if it has a patch, or is known to have changed nothing: it ran and its files were read.
std::optional<std::string> why_changes_are_unknown(const Operation& operation);

// Throws `conflict` unless the record allows its patch to be applied. `force` overrides a bad
// verdict or an abnormal end, and nothing else.
void require_applicable(const Operation& operation, bool force);

}  // namespace provost::cli
