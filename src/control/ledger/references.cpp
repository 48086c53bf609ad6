#include "control/ledger/references.h"

namespace provost {

void claim_reference(Transaction& transaction, Operation& operation) {
  if (transaction.execute(
          "INSERT INTO call_references (reference) VALUES ($1) ON CONFLICT (reference) DO NOTHING",
          {operation.operation_id}) == 0) {
    // No id and no tenant's name has a tilde.
    operation.call.outside_id = operation.caller.tenant + "~" + operation.operation_id;
  }
}

}  // namespace provost
