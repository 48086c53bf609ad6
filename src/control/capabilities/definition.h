// Reads one capability of config.yaml.
#pragma once

#include <string>

#include "base/document.h"
#include "contract/capability.h"

namespace provost {

// Throws `invalid`, naming the place.
Capability read_capability(const std::string& name, const Node& node);

}  // namespace provost
