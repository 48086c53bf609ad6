// The narrowest network rules under which operations could have done all that they tried.
#pragma once

#include <vector>

#include "contract/network_report.h"
#include "contract/operation.h"

namespace provost {

// Never suggests what no rule can allow. Leaves `policy_exceptions` to the caller.
NetworkSuggestion suggest_rules(const std::vector<Operation>& operations);

}  // namespace provost
