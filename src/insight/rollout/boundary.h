// Whether the candidate reaches further than the baseline. Reach is a set of names such as
// "host:cdn.example:443", "write:api.example:443", "secret:TOKEN", "mount:/data:/data",
// "user:root" and "network:open".
#pragma once

#include <set>
#include <string>
#include <vector>

#include "insight/rollout/findings.h"
#include "insight/rollout/history.h"

namespace provost::rollout {

struct Trial;

// Allowed or not.
std::set<std::string> tried_by(const Operation& operation);
std::set<std::string> granted_to(const Operation& operation, const EnvironmentRecord& environment);

// Only what every take of the candidate tries fails a check.
void compare_reach(const Trial& trial, Findings& findings);
// Callers choose their own commands and grants, so a check fails only on what all of the
// candidate's Runs of one job have, if the baseline has run that job too.
void compare_reach(const std::vector<PastOperation>& history, Findings& findings);

}  // namespace provost::rollout
