// Reports and incidents, for people.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contract/metrics_report.h"

namespace provost::cli {

// With three significant digits at least, and no exponent. Absent, it is "undefined".
std::string format_amount(std::optional<double> amount);

std::string format_metrics_report(const MetricsReport& report, bool with_formulas);
std::string format_incidents(const std::vector<Incident>& incidents);

}  // namespace provost::cli
