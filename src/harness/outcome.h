#pragma once

#include "contract/operation.h"
#include "control/audit/format/chain.h"
#include "harness/services.h"

namespace provost {

// Of an operation whose command is known to have ended so.
inline OperationState state_after(const Ending& ending) {
  return ending.reason == EndReason::cancelled ? OperationState::cancelled
                                               : OperationState::completed;
}

// Stores the receipt of an operation whose final state has just been written, with this audit head.
void add_receipt(Services& services, Transaction& transaction, const Operation& operation,
                 const AuditHead& head);

// Writes the final state that `operation` holds, with its receipt.
void record_outcome(Services& services, Transaction& transaction, OperationState from,
                    Operation& operation);

}  // namespace provost
