// The one transaction in which a replica's work becomes another's.
//
// All its unsettled operations move. So do its environments whose machines can be reached, and
// those that have nothing left to save. The others have files on its disk alone, and wait for it.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "contract/approval.h"
#include "contract/environment_record.h"
#include "contract/operation.h"
#include "contract/replica.h"

namespace provost {

struct Services;

struct Inheritance {
  std::vector<Operation> operations;  // in flight
  std::vector<Approval> approvals;    // of those that are parked
  std::vector<EnvironmentRecord> environments;
};

struct InheritanceTerms {
  Replica from;                        // as it was last seen
  std::set<std::string> within_reach;  // environments
  // The subject who has said that it will not come back. All that would wait for it is given up.
  std::optional<std::string> forgotten_by;
};

// Nothing if it has been heard of again. One that is left with nothing is forgotten.
std::optional<Inheritance> inherit_work(Services& services, const InheritanceTerms& terms);

}  // namespace provost
