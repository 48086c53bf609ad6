// What a person is told when an operation has ended.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "contract/observation.h"

namespace provost::cli {

// Goes with every offer of commits.bundle.
inline constexpr std::string_view unchecked_commits_note =
    "checks cover the patch only, so review the commits before you take them";

// Printable lines for remark(). Empty for a command that just ran, whatever its exit code, and
// left nothing.
std::string account_of(const Observation& observation);

// One indented line for each.
std::string format_checks(const std::vector<CheckResult>& checks);
std::string format_changes(const std::vector<Change>& changes);

}  // namespace provost::cli
