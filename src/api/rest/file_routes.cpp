// File actions in a living environment as plain requests. Each is an operation like any other.

#include "api/rest/call.h"
#include "api/rest/output_cursor.h"
#include "api/rest/route.h"
#include "base/text.h"
#include "contract/file_listing.h"
#include "harness/observe.h"

namespace provost::rest {
namespace {

constexpr Stream output = Stream::standard_output;

ErrorKind kind_of(const Ending& ending) {
  switch (static_cast<FileExit>(ending.exit_code.value_or(0))) {
    case FileExit::not_found:
      return ErrorKind::not_found;
    case FileExit::forbidden:
      return ErrorKind::forbidden;
    case FileExit::conflict:
    case FileExit::exists:
      return ErrorKind::conflict;
    default:
      return ErrorKind::invalid;
  }
}

void require_success(const Operation& operation) {
  if (!operation.result) {
    const ErrorKind kind = operation.retryable ? ErrorKind::unavailable : ErrorKind::conflict;
    throw Error(operation.state == OperationState::denied ? ErrorKind::forbidden : kind,
                summarize(operation));
  }
  if (!operation.result->ending.succeeded()) {
    constexpr std::string_view prefix = "provost: ";
    const std::string_view said = trim(operation.result->standard_error.text);
    throw Error(kind_of(operation.result->ending), said.starts_with(prefix)
                                                       ? std::string(said.substr(prefix.size()))
                                                       : summarize(operation));
  }
}

std::string_view type_of_output(FileVerb verb) {
  if (verb == FileVerb::watch) {
    return "application/x-ndjson";
  }
  return verb == FileVerb::list || verb == FileVerb::stat ? http::json_type : http::bytes_type;
}

// The status waits for the first byte, so that most failures get their own. A later one cuts the
// reply short.
void send_output(Call& call, LiveOperation& operation, FileVerb verb) {
  const std::shared_ptr<const Wakeup> change = operation.watch();
  OutputCursor cursor;
  while (true) {
    change->clear();
    const LiveOperation::Progress progress = operation.progress();
    const std::string bytes = cursor.read(operation, output, progress);
    const bool is_over = bytes.empty() && progress.finished;
    if (is_over) {
      require_success(*operation.wait());
    }
    if ((is_over || !bytes.empty()) && !call.exchange.has_replied()) {
      call.exchange.begin_body(type_of_output(verb), std::nullopt,
                               {{"Provost-Operation-Id", operation.operation_id()}});
    }
    if (is_over) {
      return;
    }
    if (bytes.empty()) {
      call.exchange.wait_for(change->descriptor(), std::chrono::hours(1));
    } else {
      call.exchange.write(bytes);
    }
  }
}

void act(Call& call, FileAction action) {
  const FileVerb verb = action.verb;
  const bool only_looks = action.only_looks();
  if (verb == FileVerb::unpack || (verb == FileVerb::write && !action.content)) {
    throw Error(ErrorKind::invalid, verb == FileVerb::write
                                        ? "`write` needs its `content` on this route"
                                        : "`unpack` needs streamed input; use /v1/operations");
  }
  const Submission submission = call.backend.harness.submit(
      call.caller, {.operation_id = call.query.text("operation_id").value_or(""),
                    .action = std::move(action),
                    .environment = {.reference = call.id}});
  LiveOperation& operation = *submission.operation;
  if (!only_looks) {
    call.await_end(operation);
    require_success(*operation.wait());
    call.reply(call.observe_now(operation));
    return;
  }
  try {
    send_output(call, operation, verb);
  } catch (const http::ConnectionLost&) {
    if (submission.is_new) {
      call.backend.harness.cancel(call.caller, operation.operation_id());
    }
    throw;
  }
}

void read_file_route(Call& call) {
  act(call, {.verb = FileVerb::read,
             .path = call.query.text("path").value_or(""),
             .size = call.query.number("size"),
             .offset = call.query.number("offset").value_or(0)});
}

void write_file_route(Call& call) {
  act(call, {.verb = FileVerb::write,
             .path = call.query.text("path").value_or(""),
             .content = call.exchange.request().body,
             .content_hash = call.query.text("content_hash").value_or(""),
             .mode = call.query.text("mode").value_or("")});
}

void any_action_route(Call& call) {
  act(call, call.body<FileAction>());
}

}  // namespace

std::vector<Route> file_routes() {
  constexpr std::string_view path = "/v1/environments/{id}/files";
  return {{"GET", path, read_file_route, {"path", "offset", "size", "operation_id"}},
          {"PUT", path, write_file_route, {"path", "mode", "content_hash", "operation_id"}},
          {"POST", path, any_action_route, {"operation_id"}}};
}

}  // namespace provost::rest
