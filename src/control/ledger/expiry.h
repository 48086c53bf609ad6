// What is left of an operation after its retention: enough for a resend to get the first outcome
// and run nothing, and its receipt.
#pragma once

#include "contract/operation.h"
#include "store/database.h"

namespace provost {

// Not while anything about it may still be found out or decided.
bool may_expire(OperationState state);

// Without its command, output, changes, files and evidence.
Operation expired_form(const Operation& operation, Time expired_at);

// Stores the expired form. Its artifacts keep their ids and have no content hash any more. False if
// the ledger no longer has the operation in this state.
bool expire_operation(Transaction& transaction, const Operation& operation, Time expired_at);

}  // namespace provost
