// Scans one file and all that it holds, within the limits of its job, but for that of time.
// It parses hostile bytes, so it belongs in a helper.
#pragma once

#include <functional>
#include <string_view>

#include "execution/scanning/helper/scan_protocol.h"
#include "execution/scanning/helper/yara_rules.h"

namespace provost {

using ScanFrameSink = std::function<void(ScanFrame, std::string_view)>;

// `rules` may be null. What cannot be scanned is a `problem` frame.
void walk_file(int file, const ScanJob& job, YaraMatcher* rules, const ScanFrameSink& send);

}  // namespace provost
