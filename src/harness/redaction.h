// Masks a tenant's secrets in the free text of a record, before it is stored, signed or shown.
// Output and network events are masked as they arise.
#pragma once

#include "contract/operation.h"
#include "control/secrets/redaction/secret_patterns.h"

namespace provost {

void redact_spec(EnvironmentSpec& spec, const SharedPatterns& secrets);

// What the caller wrote, and what policy said about it.
void redact_request(Operation& operation, const SharedPatterns& secrets);

// What the chain found: names of files, warnings, reasons and the results of checks.
void redact_findings(Operation& operation, const SharedPatterns& secrets);

}  // namespace provost
