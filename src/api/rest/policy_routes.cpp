// The routes that ask policy, and for presets, without running anything.

#include "api/rest/call.h"
#include "api/rest/route.h"
#include "base/text.h"
#include "contract/operator_settings.h"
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

void show_preset(Call& call) {
  const std::shared_ptr<const OperatorSettings> settings = call.backend.harness.settings();
  const auto found = settings->presets.find(call.id);
  if (found != settings->presets.end()) {
    call.reply(found->second);
    return;
  }
  std::vector<std::string_view> names;
  for (const auto& [name, preset] : settings->presets) {
    names.push_back(name);
  }
  throw Error(
      ErrorKind::not_found,
      "there is no preset " + in_backticks(call.id) + " under `presets` in config.yaml" +
          (names.empty() ? "" : "; the nearest is " + in_backticks(nearest(call.id, names))));
}

}  // namespace

std::vector<Route> policy_routes() {
  return {
      {"POST", "/v1/policy/decisions", preview_decision},
      {"POST", "/v1/policy/destinations", preview_destination},
      {"GET", "/v1/policy/suggestions/{id}", suggest_rules},
      {"GET", "/v1/policy/versions", list_policy_versions},
      {"GET", "/v1/presets/{id}", show_preset},
  };
}

}  // namespace provost::rest
