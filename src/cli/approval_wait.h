// What the CLI does about a request that needs an approval.
#pragma once

#include <functional>
#include <string>

#include "base/http/problem.h"
#include "cli/operation_call.h"

namespace provost::cli {

// Tells the user what it is waiting for, and how that is given.
void remark_on_approval(const std::string& approval_id);

std::optional<std::string> approval_needed_by(const http::Problem& problem);

// From a reply that is an observation. Unless --no-wait is given, it waits for the approval and
// then for the outcome, also across a restart of the daemon.
call::Outcome outcome_after_approval(const Arguments& arguments, std::string reply);

// For a subcommand that is refused until an approval is given: waits for that, and runs it again.
int repeating_after_approval(const Arguments& arguments, const std::function<int()>& run);

}  // namespace provost::cli
