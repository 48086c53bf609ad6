// A pattern with a leading slash starts at the top of the workspace, but people also write the
// workspace's own path there, as it is inside or on this machine. Such a pattern would match
// nothing, and so protect or hide nothing.
#pragma once

#include <string>

#include "contract/proposal.h"

namespace provost::cli {

// Throws `invalid` for what is no pattern, or begins with a `~` that no shell has expanded.
void validate_pattern(const std::string& pattern);

// Takes the workspace's path off the start of each pattern. Throws `invalid` if the workspace holds
// a folder with that very path, since the pattern could then mean either.
void anchor_patterns(EnvironmentSpec& environment);
// The same for the patterns of its checks and artifacts, but not for those of its environment.
void anchor_patterns(Proposal& proposal);

}  // namespace provost::cli
