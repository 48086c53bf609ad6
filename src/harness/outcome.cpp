#include "harness/outcome.h"

#include "harness/redaction.h"
#include "verifier/receipt.h"

namespace provost {

void add_receipt(Services& services, Transaction& transaction, const Operation& operation,
                 const AuditHead& head) {
  const ReceiptAuditHead named{static_cast<std::uint64_t>(head.sequence), head.hash};
  Ledger::save_receipt(transaction, operation,
                       sign_receipt(operation, named, services.receipt_key));
}

void record_outcome(Services& services, Transaction& transaction, OperationState from,
                    Operation& operation) {
  operation.finished_at = now();
  redact_findings(operation, services.secrets.patterns(operation.caller.tenant));
  add_receipt(services, transaction, operation,
              services.ledger.advance(transaction, from, operation));
}

}  // namespace provost
