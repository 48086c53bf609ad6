// What a target knows a call by: its idempotency key, and the value of {operation_id}.
//
// Operation ids are unique only in their tenant, and tenants may share a target. So the id serves
// for the first call that has it, and a later call with the same id goes by TENANT~ID.
// A held request brings its own, which counts only if it is the first with that.
#pragma once

#include "contract/operation.h"
#include "store/database.h"

namespace provost {

// For a call that is entering the ledger.
void claim_reference(Transaction& transaction, Operation& operation);

inline const std::string& reference_of(const Operation& operation) {
  return operation.call.outside_id ? *operation.call.outside_id : operation.operation_id;
}

}  // namespace provost
