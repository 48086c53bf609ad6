// An artifact as a file of this machine.
#pragma once

#include <string>

#include "cli/client.h"

namespace provost::cli {

// A file is replaced only by content that is whole and has its hash.
void save_artifact(Client& client, const Artifact& artifact, const std::string& path);

}  // namespace provost::cli
