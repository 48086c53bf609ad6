// Names the first stage of the chain that went wrong for an operation, and what to do next.
#pragma once

#include <optional>

#include "contract/diagnosis.h"
#include "contract/environment_record.h"

namespace provost {

// `environment` is the action's, if it got one. Never quotes a restricted check's detail.
Explanation explain(const Operation& operation,
                    const std::optional<EnvironmentRecord>& environment);

}  // namespace provost
