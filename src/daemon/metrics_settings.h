// The `prices` and `telemetry` sections of config.yaml.
#pragma once

#include <string>

#include "base/document.h"
#include "insight/metrics/settings.h"

namespace provost {

// Relative paths are below `folder`.
MetricsSettings read_metrics_settings(const Node& root, const std::string& folder);

}  // namespace provost
