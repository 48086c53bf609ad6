// Environments and snapshots as people read them.
#pragma once

#include <string>
#include <vector>

#include "contract/environment_requests.h"

namespace provost::cli {

// Its name if that still serves, or else its id.
std::string handle_of(const EnvironmentRecord& environment);

std::string format_environment(const EnvironmentRecord& environment);
std::string format_environments(const std::vector<EnvironmentRecord>& environments);
std::string format_snapshots(const std::vector<SnapshotRecord>& snapshots);

// Where its ports are, and what has changed around it.
void remark_on(const EnvironmentRecord& environment);

}  // namespace provost::cli
