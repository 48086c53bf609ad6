// The registries that this machine's own package managers use. Nothing is read from a workspace.
#pragma once

#include <vector>

#include "control/packages/package_settings.h"

namespace provost {

// From the daemon's variables, and the files in its user's home and in /etc. Where those name none,
// the system's own npm or pip is asked for its default. Throws `invalid`, with the remedy, if that
// gives none either.
std::vector<PackageSource> find_host_sources(Ecosystem ecosystem);

}  // namespace provost
