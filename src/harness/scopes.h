// What an operation may use and keep within a living environment.
#pragma once

#include <string>
#include <vector>

#include "contract/environment_record.h"
#include "contract/proposal.h"

namespace provost {

// Throws `forbidden` for a check's secret that the environment has not, and for a file to keep that
// is outside its `artifact_scope`.
void require_within_scopes(const Proposal& proposal, const EnvironmentRecord& environment);

// A pattern can match more than its text suggests, so each file that is found is judged too.
bool may_keep(const std::vector<std::string>& artifact_scope, const std::string& path);

}  // namespace provost
