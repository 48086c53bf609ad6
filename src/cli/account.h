// What a person is told when an operation has ended.
#pragma once

#include <string>
#include <vector>

#include "contract/observation.h"

namespace provost::cli {

// Printable lines for remark(). Empty for a command that just ran, whatever its exit code, and
// left nothing.
std::string account_of(const Observation& observation);

// One indented line for each.
std::string format_checks(const std::vector<CheckResult>& checks);
std::string format_changes(const std::vector<Change>& changes);

}  // namespace provost::cli
