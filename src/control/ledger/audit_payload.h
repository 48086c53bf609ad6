// What the audit log says of an operation: enough to rebuild its story without the ledger, and
// nothing of its variables, input or output but hashes.
#pragma once

#include <string>

#include "contract/operation.h"

namespace provost {

// Both are in RFC 8785 form. The first also says what was asked for and what policy decided.
std::string admission_payload(const Operation& operation);
std::string transition_payload(OperationState from, const Operation& operation);

}  // namespace provost
