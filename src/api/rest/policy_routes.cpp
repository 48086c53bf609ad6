// The routes that ask policy without running anything.

#include "api/rest/call.h"
#include "api/rest/route.h"
#include "harness/records.h"

namespace provost::rest {
namespace {

void preview_decision(Call& call) {
  const Decision decision = call.backend.harness.preview(call.caller, call.body<Proposal>());
  call.reply(as_seen_by(call.caller, decision));
}

void preview_destination(Call& call) {
  call.reply(call.backend.harness.preview(call.caller, call.body<DestinationQuestion>()));
}

void suggest_rules(Call& call) {
  call.reply(call.backend.harness.suggest_rules(call.caller, call.id));
}

void list_policy_versions(Call& call) {
  call.reply(call.backend.harness.policy_history(call.caller));
}

}  // namespace

std::vector<Route> policy_routes() {
  return {
      {"POST", "/v1/policy/decisions", preview_decision},
      {"POST", "/v1/policy/destinations", preview_destination},
      {"GET", "/v1/policy/suggestions/{id}", suggest_rules},
      {"GET", "/v1/policy/versions", list_policy_versions},
  };
}

}  // namespace provost::rest
