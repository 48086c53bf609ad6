// The section `scan` of config.yaml.
#pragma once

#include <string>

#include "base/document.h"
#include "execution/scanning/sandboxed_scanner.h"

namespace provost {

// Compiles the rules. Their files are found from `folder`.
ScanSettings read_scan_settings(const Node& root, const std::string& folder);

}  // namespace provost
