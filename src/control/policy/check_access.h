// What a caller's own http, sql and metric checks may not read, whatever is granted.
#pragma once

#include <optional>
#include <vector>

#include "control/policy/edition.h"
#include "control/policy/prohibitions.h"

namespace provost {

std::optional<Prohibition> prohibit_checks(const Identity& caller, const std::vector<Check>& checks,
                                           const ProtectedPaths& paths,
                                           const PolicyEdition& edition);

}  // namespace provost
