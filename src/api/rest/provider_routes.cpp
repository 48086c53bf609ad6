// The routes for providers.

#include "api/rest/call.h"
#include "api/rest/route.h"
#include "harness/providers/providers.h"
#include "harness/reruns/reruns.h"

namespace provost::rest {
namespace {

void list_providers(Call& call) {
  call.reply(call.backend.providers.list(call.caller));
}

void show_provider(Call& call) {
  call.reply(call.backend.providers.show(call.caller, call.id));
}

template <ProviderState State>
void set_provider_state(Call& call) {
  call.reply(call.backend.providers.set_state(call.caller, call.id, State));
}

void leave_provider(Call& call) {
  const ReplayWatcher watcher{[&](LiveOperation& operation) { call.await_end(operation); },
                              [](const std::string&) {}};
  call.reply(call.backend.providers.leave(call.caller, call.id, call.body<ExitRequest>(), watcher));
}

}  // namespace

std::vector<Route> provider_routes() {
  return {
      {"GET", "/v1/providers", list_providers},
      {"GET", "/v1/providers/{id}", show_provider},
      {"POST", "/v1/providers/{id}/drain", set_provider_state<ProviderState::draining>},
      {"POST", "/v1/providers/{id}/activate", set_provider_state<ProviderState::active>},
      {"POST", "/v1/providers/{id}/leave", leave_provider},
  };
}

}  // namespace provost::rest
