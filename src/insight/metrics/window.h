// The window of a report, and the steps of its series.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.h"

namespace provost::metrics {

struct ReportWindow {
  Time since;
  Time until;
  Duration step{};

  // From what a caller wrote. By default the last 24 hours, in at most 100 steps. Throws `invalid`.
  static ReportWindow parse(const std::optional<std::string>& since,
                            const std::optional<std::string>& until,
                            const std::optional<std::string>& step, Time present);

  // `since`, each multiple of the step after it, and `until`.
  std::vector<Time> boundaries() const;
};

}  // namespace provost::metrics
