// The routes that read, follow or cancel operations.

#include "api/rest/bodies.h"
#include "api/rest/call.h"
#include "api/rest/output_cursor.h"
#include "api/rest/route.h"
#include "base/encoding.h"
#include "base/numbers.h"
#include "contract/environment_record.h"
#include "harness/observe.h"
#include "harness/records.h"

namespace provost::rest {
namespace {

// Keeps proxies from closing a quiet event stream, and finds out that a client has left.
constexpr Duration heartbeat_interval = std::chrono::seconds(15);

std::shared_ptr<LiveOperation> follow(const Call& call) {
  call.backend.harness.require_here(call.caller, call.id);
  return call.backend.harness.follow(call.caller, call.id);
}

void list_operations(Call& call) {
  OperationFilter filter{.run_id = call.query.text("run_id"),
                         .state = call.query.choice<OperationState>("state"),
                         .labels = call.query.pairs("label"),
                         .before = call.query.text("before")};
  if (const std::optional<std::string> environment = call.query.text("environment")) {
    filter.environment_id =
        call.backend.records.environment(call.caller, *environment).environment_id;
  }
  filter.limit = call.query.number("limit").value_or(filter.limit);
  call.reply(call.backend.records.operations(call.caller, filter));
}

void show_operation(Call& call) {
  const Operation operation = call.backend.records.operation(call.caller, call.id);
  json::value record = to_json(operation);
  record.get_object()["summary"] = to_json(summarize(operation));
  call.reply_json(record);
}

void show_observation(Call& call) {
  if (call.query.flag("wait")) {
    const std::shared_ptr<LiveOperation> operation =
        call.backend.harness.follow(call.caller, call.id);
    call.await_end(*operation);
    call.reply(call.observe_now(*operation));
  } else {
    const Records& records = call.backend.records;
    const Operation operation = records.operation(call.caller, call.id);
    call.reply(observe(operation.duplicate_of
                           ? records.operation(call.caller, *operation.duplicate_of)
                           : operation));
  }
}

void cancel_operation(Call& call) {
  const std::shared_ptr<const Operation> outcome =
      call.backend.harness.cancel(call.caller, call.id);
  call.reply(observe(as_seen_by(call.caller, *outcome)));
}

void explain_operation(Call& call) {
  call.reply(call.backend.harness.explain(call.caller, call.id));
}

void send_receipt(Call& call) {
  const std::string receipt = call.backend.records.receipt(call.caller, call.id);
  call.exchange.reply(200, http::json_type, receipt + "\n");
}

void send_log(Call& call, Stream stream) {
  const bool to_the_end = call.query.flag("follow");
  OutputCursor cursor;
  cursor.move_to(stream, call.query.number("offset").value_or(0));
  const std::shared_ptr<LiveOperation> operation = follow(call);
  require_kept_output(*operation);
  const std::shared_ptr<const Wakeup> change = operation->watch();
  LiveOperation::Progress progress = operation->progress();
  const bool may_grow = to_the_end && !progress.finished;
  const std::uint64_t size = cursor.unread(stream, progress);
  // Stored output is checked when it is first read, and a failure should still get its own status.
  const std::string first_block = cursor.read(*operation, stream, progress);
  call.exchange.begin_body(http::bytes_type, may_grow ? std::nullopt : std::optional(size));
  call.exchange.write(first_block);
  while (true) {
    while (cursor.unread(stream, progress) > 0) {
      call.exchange.write(cursor.read(*operation, stream, progress));
    }
    if (!may_grow || progress.finished) {
      return;
    }
    call.exchange.wait_for(change->descriptor(), std::chrono::hours(1));
    change->clear();
    progress = operation->progress();
  }
}

std::uint64_t offset_in_event_id(std::string_view digits) {
  const auto offset = parse_number<std::uint64_t>(digits);
  if (!offset) {
    throw Error(ErrorKind::invalid, "Last-Event-ID must be two offsets, as in 120:0");
  }
  return *offset;
}

// An event's id is "STDOUT_OFFSET:STDERR_OFFSET" after that event.
OutputCursor first_event_position(const Call& call) {
  OutputCursor cursor;
  cursor.move_to(Stream::standard_output, call.query.number("stdout_offset").value_or(0));
  cursor.move_to(Stream::standard_error, call.query.number("stderr_offset").value_or(0));
  const std::string last_id = call.exchange.request().head.field("Last-Event-ID").value_or("");
  if (!last_id.empty()) {
    const std::size_t colon = last_id.find(':');
    const std::string second = colon == std::string::npos ? "" : last_id.substr(colon + 1);
    cursor.move_to(Stream::standard_output, offset_in_event_id(last_id.substr(0, colon)));
    cursor.move_to(Stream::standard_error, offset_in_event_id(second));
  }
  return cursor;
}

std::string format_event(std::string_view name, const OutputCursor& after,
                         const json::value& data) {
  return "id: " + std::to_string(after.offset(Stream::standard_output)) + ":" +
         std::to_string(after.offset(Stream::standard_error)) + "\nevent: " + std::string(name) +
         "\ndata: " + json::serialize(data) + "\n\n";
}

std::string next_output_events(const LiveOperation& operation,
                               const LiveOperation::Progress& progress, OutputCursor& cursor) {
  std::string events;
  for (const Stream stream : {Stream::standard_output, Stream::standard_error}) {
    const std::uint64_t offset = cursor.offset(stream);
    if (const std::string bytes = cursor.read(operation, stream, progress); !bytes.empty()) {
      const json::value data = to_json(OutputChunk{offset, to_base64(bytes)});
      events += format_event(name_of(stream), cursor, data);
    }
  }
  return events;
}

void send_events(Call& call) {
  OutputCursor cursor = first_event_position(call);
  const std::shared_ptr<LiveOperation> operation = follow(call);
  require_kept_output(*operation);
  const std::shared_ptr<const Wakeup> change = operation->watch();
  const bool waits = call.query.flag("wait_for_approval", true);
  std::optional<Observation> parked;
  call.exchange.begin_body("text/event-stream");
  while (true) {
    change->clear();
    const LiveOperation::Progress progress = operation->progress();
    const std::string events = next_output_events(*operation, progress, cursor);
    if (!events.empty()) {
      call.exchange.write(events);
    } else if (parked = waits ? std::nullopt : call.observe_if_parked(*operation);
               parked || progress.finished) {
      break;
    } else if (!call.exchange.wait_for(change->descriptor(), heartbeat_interval)) {
      call.exchange.write(":\n\n");
    }
  }
  call.exchange.write(format_event("observation", cursor,
                                   to_json(parked ? *parked : call.observe_now(*operation))));
}

void send_standard_output(Call& call) {
  send_log(call, Stream::standard_output);
}

void send_standard_error(Call& call) {
  send_log(call, Stream::standard_error);
}

}  // namespace

std::vector<Route> operation_routes() {
  return {
      {"GET",
       "/v1/operations",
       list_operations,
       {"run_id", "environment", "state", "label", "before", "limit"}},
      {"GET", "/v1/operations/{id}", show_operation},
      {"GET", "/v1/operations/{id}/observation", show_observation, {"wait"}},
      {"GET",
       "/v1/operations/{id}/events",
       send_events,
       {"stdout_offset", "stderr_offset", "wait_for_approval"}},
      {"GET", "/v1/operations/{id}/logs/stdout", send_standard_output, {"offset", "follow"}},
      {"GET", "/v1/operations/{id}/logs/stderr", send_standard_error, {"offset", "follow"}},
      {"POST", "/v1/operations/{id}/cancel", cancel_operation},
      {"GET", "/v1/operations/{id}/explanation", explain_operation},
      {"GET", "/v1/operations/{id}/receipt", send_receipt},
  };
}

}  // namespace provost::rest
