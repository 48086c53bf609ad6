// The `store` section of config.yaml.
#pragma once

#include <string>
#include <vector>

#include "base/document.h"
#include "store/settings.h"

namespace provost {

// A relative path is below `folder`. Throws `invalid`, naming the place.
StoreSettings read_store_settings(const Node& root, const std::string& folder);

// The files that hold its passwords and keys.
std::vector<std::string> credential_files_of(const StoreSettings& settings);

}  // namespace provost
