// The routes for the roll-outs of templates. A check ends when its client leaves.

#include "api/rest/call.h"
#include "api/rest/route.h"
#include "harness/reruns/reruns.h"
#include "insight/rollout/template_rollouts.h"

namespace provost::rest {
namespace {

template <class Request>
Request body_or_defaults(const Call& call) {
  return call.exchange.request().body.empty() ? Request() : call.body<Request>();
}

void start_rollout(Call& call) {
  call.reply(call.backend.rollouts.start(call.caller, call.body<RolloutStart>()), 201);
}

void list_rollouts(Call& call) {
  call.reply(call.backend.rollouts.list(call.caller));
}

void show_rollout(Call& call) {
  call.reply(call.backend.rollouts.show(call.caller, call.id));
}

void set_rollout_share(Call& call) {
  call.reply(call.backend.rollouts.set_share(call.caller, call.id, call.body<RolloutShare>()));
}

// With `progress`, the reply is JSON Lines: {"progress": TEXT} for each Run, and then the report.
void check_rollout(Call& call) {
  const bool has_progress = call.query.flag("progress");
  const auto write_line = [&](const json::value& value) {
    if (!call.exchange.has_replied()) {
      call.exchange.begin_body("application/jsonl");
    }
    call.exchange.write(json::serialize(value) + "\n");
  };
  const ReplayWatcher watcher{[&](LiveOperation& operation) { call.await_end(operation); },
                              [&](const std::string& line) {
                                if (has_progress) {
                                  write_line(json::object{{"progress", to_json(line)}});
                                }
                              }};
  const RolloutReport report = call.backend.rollouts.check(
      call.caller, call.id, body_or_defaults<RolloutCheck>(call), watcher);
  if (has_progress) {
    write_line(to_json(report));
  } else {
    call.reply(report);
  }
}

void promote_rollout(Call& call) {
  call.reply(call.backend.rollouts.promote(call.caller, call.id,
                                           body_or_defaults<RolloutPromotion>(call)));
}

void roll_back(Call& call) {
  call.reply(call.backend.rollouts.roll_back(call.caller, call.id,
                                             body_or_defaults<RolloutRollback>(call)));
}

}  // namespace

std::vector<Route> template_rollout_routes() {
  return {
      {"POST", "/v1/template-rollouts", start_rollout},
      {"GET", "/v1/template-rollouts", list_rollouts},
      {"GET", "/v1/template-rollouts/{id}", show_rollout},
      {"PATCH", "/v1/template-rollouts/{id}", set_rollout_share},
      {"POST", "/v1/template-rollouts/{id}/check", check_rollout, {"progress"}},
      {"POST", "/v1/template-rollouts/{id}/promote", promote_rollout},
      {"POST", "/v1/template-rollouts/{id}/rollback", roll_back},
  };
}

}  // namespace provost::rest
