// The routes of retries, replays and manifests, and the one that cancels many operations.

#include "api/rest/call.h"
#include "api/rest/route.h"
#include "harness/manifest_sources.h"
#include "harness/observe.h"
#include "harness/records.h"
#include "harness/reruns/reruns.h"

namespace provost::rest {
namespace {

void retry_operation(Call& call) {
  const bool detach = call.query.flag("detach");
  const Submission attempt = call.backend.reruns.retry(call.caller, call.id);
  if (!detach) {
    call.await_end(*attempt.operation);
  }
  call.reply(call.observe_now(*attempt.operation), detach ? 202 : 200);
}

// With `progress`, the reply is JSON Lines: {"progress": TEXT} for each step, and then the report.
void replay(Call& call) {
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
  const ReplayReport report =
      call.backend.reruns.replay(call.caller, call.body<ReplayRequest>(), watcher);
  if (has_progress) {
    write_line(to_json(report));
  } else {
    call.reply(report);
  }
}

void cancel_operations(Call& call) {
  json::array observations;
  for (const std::shared_ptr<const Operation>& outcome :
       call.backend.reruns.cancel(call.caller, call.body<Cancellation>())) {
    observations.push_back(to_json(observe(as_seen_by(call.caller, *outcome))));
  }
  call.reply_json(observations);
}

void show_manifest(Call& call) {
  call.reply(call.backend.reruns.manifest(call.caller, call.id));
}

void list_packages(Call& call) {
  if (call.query.flag("fetched")) {
    call.reply_json(call.backend.reruns.fetched_packages(call.caller, call.id));
    return;
  }
  const PackageList list = call.backend.reruns.packages(call.caller, call.id);
  json::array components;
  for (const auto& [name, version] : list.versions) {
    components.push_back(json::object{{"type", "library"}, {"name", name}, {"version", version}});
  }
  call.reply_json(json::object{{"bomFormat", "CycloneDX"},
                               {"specVersion", "1.5"},
                               {"version", 1},
                               {"components", std::move(components)}});
}

}  // namespace

std::vector<Route> rerun_routes() {
  return {
      {"POST", "/v1/operations/{id}/retry", retry_operation, {"detach"}},
      {"GET", "/v1/operations/{id}/manifest", show_manifest},
      {"GET", "/v1/operations/{id}/packages", list_packages, {"fetched"}},
      {"POST", "/v1/replays", replay, {"progress"}},
      {"POST", "/v1/cancellations", cancel_operations},
  };
}

}  // namespace provost::rest
