// What differs between an operation and its replay.
#pragma once

#include <vector>

#include "contract/operation.h"
#include "contract/rerun.h"

namespace provost {

// Logs and commits hold times and durations, so they differ even when all went the same way.
enum class Counted : std::uint8_t { results, standard_output_too, everything };

// Fills the step's outcome, reason, differences and what was held back.
void compare(const Operation& original, const Operation& replay, Counted counted,
             ReplayedStep& step);

// The differences of their manifests, without those that every replay makes.
std::vector<Difference> drift_between(const Operation& original, const Operation& replay);

// Names some of the paths below a host folder that were changed after `since`. Empty if none was.
std::string changes_since(const std::string& folder, Time since);

}  // namespace provost
