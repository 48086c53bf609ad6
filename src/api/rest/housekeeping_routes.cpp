// The routes for garbage collection, volumes and quotas.

#include "api/rest/call.h"
#include "api/rest/route.h"
#include "base/units.h"
#include "harness/harness.h"
#include "harness/housekeeping/housekeeping.h"
#include "harness/quotas.h"
#include "insight/metrics/reports.h"

namespace provost::rest {
namespace {

void collect(Call& call) {
  const std::optional<std::string> age = call.query.text("erase_audit");
  // What is removed could not be counted afterwards.
  if (call.caller.role == Role::owner) {
    call.backend.reports.catch_up();
  }
  call.reply(
      call.backend.housekeeping.collect(call.caller, call.query.flag("dry_run"),
                                        age ? std::optional(parse_duration(*age)) : std::nullopt));
}

void list_volumes(Call& call) {
  call.reply(call.backend.housekeeping.volumes(call.caller, call.query.text("tenant")));
}

void remove_volume(Call& call) {
  const VolumeKind kind = call.query.choice<VolumeKind>("kind").value_or(VolumeKind::volume);
  call.reply(call.backend.housekeeping.remove_volume(call.caller, call.query.text("tenant"), kind,
                                                     call.id));
}

void show_quota(Call& call) {
  call.reply(call.backend.harness.quotas().report(call.caller, call.query.text("tenant")));
}

}  // namespace

std::vector<Route> housekeeping_routes() {
  return {
      {"POST", "/v1/gc", collect, {"dry_run", "erase_audit"}},
      {"GET", "/v1/volumes", list_volumes, {"tenant"}},
      {"DELETE", "/v1/volumes/{id}", remove_volume, {"tenant", "kind"}},
      {"GET", "/v1/quota", show_quota, {"tenant"}},
  };
}

}  // namespace provost::rest
