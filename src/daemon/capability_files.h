// The folder `capabilities.d` beside config.yaml. Each of its *.yaml files declares capabilities as
// config.yaml does, and nothing else, so one can be replaced without touching the rest.
#pragma once

#include <string>
#include <vector>

#include "base/document.h"

namespace provost {

// Sorted. Those whose names start with a dot are left out.
std::vector<std::string> capability_files_beside(const std::string& config_path);

// Throws `invalid`, naming file and line.
std::vector<Document> read_capability_files(const std::string& config_path);

}  // namespace provost
