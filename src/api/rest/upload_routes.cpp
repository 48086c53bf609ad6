// The routes for workspaces that callers send.

#include "api/rest/call.h"
#include "api/rest/route.h"
#include "base/numbers.h"
#include "harness/housekeeping/uploads.h"

namespace provost::rest {
namespace {

void add_upload(Call& call) {
  const std::string length = call.exchange.request().head.field("Content-Length").value_or("");
  const auto read = [&](const Uploads::Sink& sink) { call.exchange.read_body(sink); };
  call.reply(call.backend.uploads.add(call.caller, parse_number<std::uint64_t>(length), read), 201);
}

void list_own_uploads(Call& call) {
  call.reply(call.backend.uploads.list(call.caller));
}

void show_upload(Call& call) {
  call.reply(call.backend.uploads.show(call.caller, call.id));
}

void remove_upload(Call& call) {
  call.reply(call.backend.uploads.remove(call.caller, call.id));
}

}  // namespace

std::vector<Route> upload_routes() {
  return {
      {.method = "POST", .path = "/v1/uploads", .handle = add_upload, .streams_body = true},
      {"GET", "/v1/uploads", list_own_uploads},
      {"GET", "/v1/uploads/{id}", show_upload},
      {"DELETE", "/v1/uploads/{id}", remove_upload},
  };
}

}  // namespace provost::rest
