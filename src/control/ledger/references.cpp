#include "control/ledger/references.h"

namespace provost {

void claim_reference(Transaction& transaction, Operation& operation) {
  const auto claim = [&](const std::string& reference) {
    return transaction.execute(
               "INSERT INTO call_references (reference) VALUES ($1) ON CONFLICT (reference) DO "
               "NOTHING",
               {reference}) > 0;
  };
  if (const std::optional<CaughtRequest>& request = operation.proposal.call()->request) {
    if (!request->own_id.empty() && claim(request->own_id)) {
      operation.call.outside_id = request->own_id;
    }
  } else if (!claim(operation.operation_id)) {
    // No id and no tenant's name has a tilde.
    operation.call.outside_id = operation.caller.tenant + "~" + operation.operation_id;
  }
}

}  // namespace provost
