// The ledger's state machine.
#pragma once

#include "contract/operation.h"

namespace provost {

// Whether an operation may enter the ledger in this state.
bool is_initial(OperationState state);

bool is_legal_transition(OperationState from, OperationState to);

}  // namespace provost
