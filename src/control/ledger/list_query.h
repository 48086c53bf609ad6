// The query for a list of operations. It follows the index of its most telling condition, so its
// time does not grow with the ledger.
#pragma once

#include <optional>
#include <string>

#include "contract/operation.h"
#include "store/growing_query.h"

namespace provost {

// Selects summaries, newest first.
GrowingQuery operation_list_query(const std::string& tenant,
                                  const std::optional<std::string>& subject,
                                  const OperationFilter& filter);

}  // namespace provost
