#include "insight/metrics/otlp.h"

#include "base/encoding.h"
#include "base/hash.h"
#include "base/version.h"
#include "insight/metrics/counting.h"

namespace provost::metrics {
namespace {

constexpr int internal_span = 1;
constexpr int server_span = 2;
constexpr int unset_status = 0;
constexpr int error_status = 2;

// The same on each replica and after a restart.
std::string derived_id(const std::string& text, std::size_t bytes) {
  Sha256 hash;
  hash.update(text);
  return to_hex(hash.raw_digest().substr(0, bytes));
}

json::array attributes(std::initializer_list<std::pair<std::string_view, std::string_view>> pairs) {
  json::array all;
  for (const auto& [key, text] : pairs) {
    if (!text.empty()) {
      all.emplace_back(json::object{{"key", key}, {"value", json::object{{"stringValue", text}}}});
    }
  }
  return all;
}

json::object span(const Operation& operation, std::string_view name, Time start, Time end,
                  bool has_failed) {
  const auto nanoseconds = [](Time time) {
    return std::to_string(time.time_since_epoch().count() * 1000);
  };
  return {{"traceId", trace_id_of(operation.caller.tenant, operation.run_id)},
          {"name", name},
          {"startTimeUnixNano", nanoseconds(start)},
          {"endTimeUnixNano", nanoseconds(std::max(start, end))},
          {"status", json::object{{"code", has_failed ? error_status : unset_status}}}};
}

}  // namespace

std::string trace_id_of(const std::string& tenant, const std::string& run_id) {
  return derived_id("run/" + tenant + "/" + run_id, 16);
}

std::string span_id_of(const std::string& tenant, const std::string& operation_id) {
  return derived_id("operation/" + tenant + "/" + operation_id, 8);
}

json::array spans_of(const Operation& operation) {
  const std::string& id = operation.operation_id;
  const std::string own_id = span_id_of(operation.caller.tenant, id);
  json::object whole =
      span(operation, "operation " + std::string(type_of(operation.proposal.action)),
           operation.created_at, operation.finished_at.value_or(operation.created_at),
           operation.state != OperationState::completed || operation.verdict == Verdict::failed);
  whole["spanId"] = own_id;
  whole["kind"] = server_span;
  whole["attributes"] = attributes({{"operation_id", id},
                                    {"run_id", operation.run_id},
                                    {"tenant", operation.caller.tenant},
                                    {"subject", operation.caller.subject()},
                                    {"environment_id", operation.environment_id.value_or("")},
                                    {"provider", provider_of(operation)},
                                    {"channel", operation.channel},
                                    {"risk", name_of(operation.decision.risk)},
                                    {"rule_id", operation.decision.rule_id},
                                    {"state", name_of(operation.state)},
                                    {"verdict", name_of(operation.verdict)}});
  json::array spans;
  spans.emplace_back(std::move(whole));
  Time start = operation.created_at;
  for (const TraceStep& step : operation.trace) {
    json::object part = span(operation, step.step, start, step.at, step.failure.has_value());
    part["spanId"] = derived_id(own_id + "/" + std::to_string(spans.size()), 8);
    part["parentSpanId"] = own_id;
    part["kind"] = internal_span;
    part["attributes"] = attributes({{"operation_id", id}, {"stage", name_of(step.stage)}});
    spans.emplace_back(std::move(part));
    start = std::max(start, step.at);
  }
  return spans;
}

std::string export_request(json::array spans) {
  json::object scoped{{"scope", json::object{{"name", "provost"}}}};
  scoped["spans"] = std::move(spans);
  json::object resource;
  resource["resource"].emplace_object()["attributes"] =
      attributes({{"service.name", "provost"}, {"service.version", version()}});
  resource["scopeSpans"].emplace_array().emplace_back(std::move(scoped));
  json::object request;
  request["resourceSpans"].emplace_array().emplace_back(std::move(resource));
  return json::serialize(request);
}

}  // namespace provost::metrics
