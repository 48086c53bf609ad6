// What the caller is told of a step: as an object, and in a few lines.
#pragma once

#include <string>

#include "contract/screen_report.h"
#include "execution/channels/desktop/step.h"

namespace provost::desktop {

DesktopReport report_of(const StepResult& result, const Scene& known, std::string screen_id);
std::string account_of(const DesktopAction& action, const StepResult& result,
                       const DesktopReport& report);

}  // namespace provost::desktop
