// The routes for reports and incidents.

#include "api/rest/call.h"
#include "api/rest/route.h"
#include "insight/metrics/incidents.h"
#include "insight/metrics/reports.h"

namespace provost::rest {
namespace {

void get_metrics_report(Call& call) {
  const Query& query = call.query;
  call.reply(call.backend.reports.report(
      call.caller, {query.text("since"), query.text("until"), query.text("step"),
                    query.text("tenant"), query.choice<Risk>("risk"), query.text("task_set")}));
}

void open_incident(Call& call) {
  call.reply(call.backend.reports.incidents().open(call.caller, call.query.text("tenant"),
                                                   call.body<IncidentRequest>()),
             201);
}

void close_incident(Call& call) {
  const bool has_body = !call.exchange.request().body.empty();
  call.reply(call.backend.reports.incidents().close(
      call.caller, call.query.text("tenant"), call.id,
      has_body ? call.body<IncidentClosure>() : IncidentClosure()));
}

void list_incidents(Call& call) {
  call.reply(call.backend.reports.incidents().of(
      metrics::overseen_tenant(call.caller, call.query.text("tenant"))));
}

}  // namespace

std::vector<Route> report_routes() {
  return {
      {"GET",
       "/v1/report",
       get_metrics_report,
       {"since", "until", "step", "tenant", "risk", "task_set"}},
      {"POST", "/v1/incidents", open_incident, {"tenant"}},
      {"GET", "/v1/incidents", list_incidents, {"tenant"}},
      {"POST", "/v1/incidents/{id}/close", close_incident, {"tenant"}},
  };
}

}  // namespace provost::rest
