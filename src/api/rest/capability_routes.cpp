// The routes of capabilities, and of what can be done about a call afterwards.

#include <algorithm>

#include "api/rest/call.h"
#include "api/rest/route.h"
#include "base/text.h"
#include "harness/calls/calls.h"

namespace provost::rest {
namespace {

void list_capabilities(Call& call) {
  call.reply(call.backend.harness.calls().outlines(call.caller));
}

void show_capability(Call& call) {
  const std::vector<CapabilityOutline> all = call.backend.harness.calls().outlines(call.caller);
  const auto found = std::ranges::find(all, call.id, &CapabilityOutline::name);
  if (found == all.end()) {
    throw Error(ErrorKind::not_found, "there is no capability " + in_backticks(call.id, 140));
  }
  call.reply(*found);
}

void reconcile_operation(Call& call) {
  call.reply_with_outcome(*call.backend.harness.calls().reconcile(call.caller, call.id));
}

void resolve_operation(Call& call) {
  call.reply_with_outcome(
      *call.backend.harness.calls().resolve(call.caller, call.id, call.body<ResolutionRequest>()));
}

void compensate_operation(Call& call) {
  call.reply_with_outcome(*call.backend.harness.compensate(call.caller, call.id).operation);
}

}  // namespace

std::vector<Route> capability_routes() {
  return {
      {"GET", "/v1/capabilities", list_capabilities},
      {"GET", "/v1/capabilities/{id}", show_capability},
      {"POST", "/v1/operations/{id}/reconcile", reconcile_operation},
      {"POST", "/v1/operations/{id}/resolve", resolve_operation},
      {"POST", "/v1/operations/{id}/compensate", compensate_operation, {"wait_for_approval"}},
  };
}

}  // namespace provost::rest
