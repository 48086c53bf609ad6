// The routes of environments and their snapshots.

#include "api/rest/call.h"
#include "api/rest/route.h"
#include "base/http/problem.h"
#include "base/text.h"
#include "contract/environment_json.h"
#include "control/environments/registry.h"
#include "harness/living/denial.h"
#include "harness/living/environments.h"

namespace provost::rest {
namespace {

constexpr std::uint64_t usual_limit = 100;

Environments& environments(const Call& call) {
  return call.backend.harness.environments();
}

template <class Request>
Request optional_body(const Call& call) {
  return trim(call.exchange.request().body).empty() ? Request{} : call.body<Request>();
}

Wait wait_of(const Call& call) {
  return call.query.flag("detach") ? Wait::until_recorded : Wait::until_ready;
}

template <void (*Handle)(Call&)>
void naming_the_rule(Call& call) {
  try {
    Handle(call);
  } catch (const Denial& denial) {
    throw http::Problem::from(denial).with_member("rule_id", denial.rule_id());
  }
}

void create(Call& call) {
  call.reply(environments(call).create(call.caller, optional_body<EnvironmentRequest>(call),
                                       wait_of(call)));
}

void list(Call& call) {
  const EnvironmentFilter filter{.state = call.query.choice<EnvironmentState>("state"),
                                 .limit = call.query.number("limit").value_or(usual_limit),
                                 .living = call.query.flag("living"),
                                 .labels = call.query.pairs("label")};
  call.reply(environments(call).list(call.caller, filter));
}

void show(Call& call) {
  call.reply(environments(call).show(call.caller, call.id));
}

void update(Call& call) {
  call.reply(environments(call).update(call.caller, call.id, call.body<EnvironmentUpdate>()));
}

void destroy(Call& call) {
  const Unsaved unsaved = call.query.flag("discard") ? Unsaved::discard : Unsaved::save;
  call.reply(environments(call).destroy(call.caller, call.id, unsaved));
}

void pause(Call& call) {
  call.reply(environments(call).pause(call.caller, call.id));
}

void resume(Call& call) {
  call.reply(environments(call).resume(call.caller, call.id, optional_body<ResumeRequest>(call)));
}

void heartbeat(Call& call) {
  call.reply(environments(call).heartbeat(call.caller, call.id));
}

void fork(Call& call) {
  call.reply(environments(call).fork(call.caller, call.id, optional_body<ForkRequest>(call),
                                     wait_of(call)));
}

void snapshot(Call& call) {
  call.reply(
      environments(call).snapshot(call.caller, call.id, optional_body<SnapshotRequest>(call)));
}

void list_snapshots(Call& call) {
  call.reply(environments(call).snapshots(call.caller, call.query.text("environment"),
                                          call.query.number("limit").value_or(usual_limit)));
}

void show_snapshot(Call& call) {
  call.reply(environments(call).show_snapshot(call.caller, call.id));
}

void remove_snapshot(Call& call) {
  call.reply(environments(call).remove_snapshot(call.caller, call.id));
}

}  // namespace

std::vector<Route> environment_routes() {
  return {
      {"POST", "/v1/environments", naming_the_rule<create>, {"detach"}},
      {"GET", "/v1/environments", list, {"state", "limit", "living", "label"}},
      {"GET", "/v1/environments/{id}", show},
      {"PATCH", "/v1/environments/{id}", naming_the_rule<update>},
      {"DELETE", "/v1/environments/{id}", destroy, {"discard"}},
      {"POST", "/v1/environments/{id}/pause", pause},
      {"POST", "/v1/environments/{id}/resume", naming_the_rule<resume>},
      {"POST", "/v1/environments/{id}/heartbeat", heartbeat},
      {"POST", "/v1/environments/{id}/fork", naming_the_rule<fork>, {"detach"}},
      {"POST", "/v1/environments/{id}/snapshot", snapshot},
      {"GET", "/v1/snapshots", list_snapshots, {"environment", "limit"}},
      {"GET", "/v1/snapshots/{id}", show_snapshot},
      {"DELETE", "/v1/snapshots/{id}", remove_snapshot},
  };
}

}  // namespace provost::rest
