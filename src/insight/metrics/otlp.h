// Operations as traces, in the JSON form of OTLP. A Run is a trace, an operation is a span, and
// each step of the chain is a span within it. They carry ids and outcomes, and nothing that an
// agent wrote.
#pragma once

#include <string>

#include "base/json.h"
#include "contract/operation.h"

namespace provost::metrics {

std::string trace_id_of(const std::string& tenant, const std::string& run_id);
std::string span_id_of(const std::string& tenant, const std::string& operation_id);

json::array spans_of(const Operation& operation);

// An ExportTraceServiceRequest.
std::string export_request(json::array spans);

}  // namespace provost::metrics
