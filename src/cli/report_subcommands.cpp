// `report` and `incident`: how the work went, and when a guard has failed.

#include "base/moments.h"
#include "base/text.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/flag_values.h"
#include "cli/reply.h"
#include "cli/report_text.h"

namespace provost::cli {
namespace {

constexpr Flag incident_tenant_flag{"tenant", "NAME",
                                    "For the owner: another tenant. Default: your own."};

// Each flag that was given, under the name that it has in a query.
std::string with_flags(const std::string& path, const Arguments& arguments,
                       std::initializer_list<std::string_view> flags) {
  http::Fields query;
  for (const std::string_view flag : flags) {
    if (const std::optional<std::string> value = arguments.value(flag)) {
      std::string key(flag);
      std::ranges::replace(key, '-', '_');
      query.push_back({key, *value});
    }
  }
  return http::with_query(path, query);
}

std::optional<Time> moment_of(const Arguments& arguments, std::string_view flag) {
  return parsed_value(arguments, flag,
                      [](const std::string& text) { return parse_moment(text, now()); });
}

int show_metrics_report(const Arguments& arguments) {
  const std::string target =
      with_flags("/v1/report", arguments, {"since", "until", "step", "tenant", "risk", "task-set"});
  const auto report =
      show_reply<MetricsReport>(arguments, Client().get(target), [&](const MetricsReport& one) {
        return format_metrics_report(one, arguments.has("formulas"));
      });
  for (const std::string& warning : report.warnings) {
    remark(warning);
  }
  return 0;
}

int open_incident(const Arguments& arguments) {
  const IncidentRequest request{parse_choice<IncidentKind>(arguments.operands.front()),
                                moment_of(arguments, "since"), arguments.values("operation"),
                                arguments.value("task-set").value_or(""),
                                arguments.value("note").value_or("")};
  show_reply<Incident>(
      arguments,
      Client().post(with_flags("/v1/incidents", arguments, {"tenant"}), to_json_text(request)),
      [](const Incident& incident) { return printable(incident.incident_id) + "\n"; });
  return 0;
}

int close_incident(const Arguments& arguments) {
  const std::string path =
      "/v1/incidents/" + http::percent_encode(arguments.operands.front()) + "/close";
  show_reply<Incident>(arguments,
                       Client().post(with_flags(path, arguments, {"tenant"}),
                                     to_json_text(IncidentClosure{moment_of(arguments, "at")})),
                       [](const Incident& incident) { return format_incidents({incident}); });
  return 0;
}

int list_incidents(const Arguments& arguments) {
  show_reply<std::vector<Incident>>(
      arguments, Client().get(with_flags("/v1/incidents", arguments, {"tenant"})),
      format_incidents);
  return 0;
}

}  // namespace

std::vector<Subcommand> report_subcommands() {
  return {
      {"report",
       "",
       "Show correctness, reliability and cost for a window of time.",
       "provost report --since 7d --task-set nightly",
       {{"since", "T",
         "The start: how long ago, a date, or a time in RFC 3339. Default: 24h before the end."},
        {"until", "T", "The end, likewise. Default: now."},
        {"tenant", "NAME", "For the owner: another tenant, or '*' for all. Default: your own."},
        {"risk", "LEVEL", "Only work of this risk: low, medium or high. Default: all."},
        {"task-set", "NAME", "Only work with the label task_set=NAME. Default: all."},
        {"step", "T", "The length of each point of the series in --json. Default: up to 100 fit."},
        {"formulas", "", "Also say how each figure is worked out. Default: only in --json."}},
       show_metrics_report},
      {"incident open",
       "KIND",
       "Record that a guard has failed: unauthorized_execution, isolation_breach, secret_leak, "
       "cross_tenant_access, wrong_target or duplicate_effect.",
       "provost incident open secret_leak --operation fix-auth-7 --note 'found in a paste'",
       {{"operation", "ID", "An operation that it reached. Default: none.", Repeat::many},
        {"since", "T", "When the exposure began. Default: with its first operation, or now."},
        {"task-set", "NAME", "The task set to count it in. Default: its first operation's."},
        {"note", "TEXT", "What is known. Default: nothing."},
        incident_tenant_flag},
       open_incident},
      {"incident close",
       "INCIDENT",
       "Record that an incident's exposure has ended.",
       "provost incident close inc_0123 --at 10m",
       {{"at", "T", "When: how long ago, or a time. Default: now."}, incident_tenant_flag},
       close_incident},
      {"incident list",
       "",
       "List incidents, with their exposure and reach.",
       "provost incident list",
       {incident_tenant_flag},
       list_incidents},
  };
}

}  // namespace provost::cli
