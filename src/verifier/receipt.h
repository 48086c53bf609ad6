// Makes the signed receipt of an operation. receipt_format/ has the format and its reader.
#pragma once

#include <string>

#include "base/signing.h"
#include "contract/operation.h"
#include "verifier/receipt_format/statement.h"

namespace provost {

// The envelope as one line of JSON, for an operation in any final state, `denied` included. The
// same arguments give the same bytes.
std::string sign_receipt(const Operation& operation, const ReceiptAuditHead& audit_head,
                         const SigningKey& key);

}  // namespace provost
