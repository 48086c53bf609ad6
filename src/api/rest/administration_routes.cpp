// The routes for tokens and for the daemon itself.

#include <unistd.h>

#include <algorithm>
#include <iterator>

#include "api/rest/bodies.h"
#include "api/rest/call.h"
#include "api/rest/identity_routes.h"
#include "api/rest/route.h"
#include "base/version.h"
#include "harness/administration.h"

namespace provost::rest {
namespace {

void create_token(Call& call) {
  call.reply(call.backend.administration.create_token(call.caller, call.body<TokenRequest>()), 201);
}

void list_tokens(Call& call) {
  call.reply(call.backend.administration.list_tokens(call.caller, call.query.text("tenant")));
}

void revoke_token(Call& call) {
  call.reply(call.backend.administration.revoke_token(call.caller, call.id));
}

void diagnose(Call& call) {
  call.reply(call.backend.harness.diagnose(call.caller));
}

json::object daemon_status(const Call& call) {
  json::object status{{"running", true}, {"pid", getpid()}, {"version", version()}};
  if (call.backend.url) {
    status["url"] = *call.backend.url;
  }
  if (const Harness& harness = call.backend.harness; !harness.replica_id().empty()) {
    status["replica_id"] = harness.replica_id();
    if (is_administrator(call.caller)) {
      status["replicas"] = to_json(harness.replicas());
    }
  }
  // The count spans all tenants.
  if (call.caller.role == Role::owner) {
    status["operations_in_flight"] = call.backend.harness.operations_in_flight();
  }
  return status;
}

void show_daemon(Call& call) {
  call.reply_json(daemon_status(call));
}

void stop_daemon(Call& call) {
  if (call.caller.role != Role::owner) {
    throw Error(ErrorKind::forbidden, "only the owner, on the Unix socket, may stop the daemon");
  }
  const json::object status = daemon_status(call);
  call.backend.request_stop();
  call.reply_json(status, 202);
}

void forget_replica(Call& call) {
  call.reply(call.backend.harness.forget_replica(call.caller, call.id));
}

void report_health(Call& call) {
  call.reply(Health());
}

}  // namespace

std::vector<Route> administration_routes() {
  std::vector<Route> routes{
      {"POST", "/v1/tokens", create_token},
      {"GET", "/v1/tokens", list_tokens, {"tenant"}},
      {"DELETE", "/v1/tokens/{id}", revoke_token},
      {"GET", "/v1/doctor", diagnose},
      {"GET", "/v1/daemon", show_daemon},
      {"POST", "/v1/daemon/stop", stop_daemon},
      {"DELETE", "/v1/replicas/{id}", forget_replica},
      {"GET", "/healthz", report_health, {}, Access::anybody},
  };
  std::ranges::move(identity_routes(), std::back_inserter(routes));
  return routes;
}

}  // namespace provost::rest
