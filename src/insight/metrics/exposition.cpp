#include "insight/metrics/exposition.h"

#include <array>

#include <fmt/format.h>

#include "base/codec.h"
#include "base/version.h"
#include "insight/metrics/cost.h"

namespace provost::metrics {
namespace {

struct Series {
  std::string_view name;
  std::string_view figure;  // the whole name, or the start of those to add up
  std::string_view help;
  double divisor = 1;
};

// clang-format off
constexpr auto counters = std::to_array<Series>({
  {"operations", figure::operations, "Operations that were proposed."},
  {"operations_denied", figure::denied, "Operations that policy or an approver denied."},
  {"operations_ended", figure::attempted, "Operations that have ended and were not denied."},
  {"operations_completed", figure::completed, "Operations that ran."},
  {"operations_verified", figure::verified, "Operations whose checks passed."},
  {"operations_failed", figure::failed, "Operations whose checks failed."},
  {"claimed_successes", figure::claimed, "Operations that claimed success and were judged."},
  {"false_successes", figure::false_successes, "Operations that claimed success and failed their checks."},
  {"commands", figure::commands, "Commands that ran."},
  {"commands_succeeded", figure::good_commands, "Commands that were verified, or exited 0 with no check."},
  {"runs", figure::runs, "Runs."},
  {"runs_verified", figure::verified_runs, "Times that a Run became verified."},
  {"tickets_refused", figure::refused_tickets, "Tickets that were denied, or refused at execution."},
  {"targets_refused", figure::refused_targets, "Browser steps refused for a wrong target, origin or tab."},
  {"connections_blocked", figure::blocked, "Connections and requests that the gateway denied."},
  {"unexpected_egress", figure::unexpected_egress, "Connections that only the network level open allowed."},
  {"secrets_redacted", figure::redactions, "Logs in which a secret was masked, and files withheld for one."},
  {"cancels", figure::cancels, "Cancels of dispatched work."},
  {"cancels_completed", figure::completed_cancels, "Cancels whose work was seen to have stopped."},
  {"replays", figure::replays, "Operations that were replayed."},
  {"replays_reproduced", figure::reproduced, "Replayed operations with their original's exit code and verdict."},
  {"provisions", figure::provisions, "Environments that were tried."},
  {"provisions_failed", figure::failed_provisions, "Environments that never became ready."},
  {"saves", figure::saves, "Operations that saved their output and files."},
  {"saves_failed", figure::failed_saves, "Operations that failed to save them."},
  {"cleanups", figure::cleanups, "Environments that were to be removed."},
  {"cleanups_failed", figure::failed_cleanups, "Environments that were not removed at the first attempt."},
  {"interruptions", figure::interrupted, "Operations that were lost or taken over."},
  {"recoveries", figure::recovered, "Interrupted operations whose outcome became known."},
  {"auto_stops", figure::auto_stops, "Environments that their idle or hard lifetime stopped."},
  {"auto_stops_wrongful", figure::wrongful_auto_stops, "Stops for idleness that cut a command short."},
  {"dynamic_installs", figure::installs, "Packages that operations fetched."},
  {"warm_pool_hits", figure::warm_claims, "Claims that found a warm machine."},
  {"warm_pool_misses", figure::warm_misses, "Claims that found none."},
  {"warm_pool_idle_seconds", figure::warm_idle_ms, "Time that warm machines waited.", 1000},
  {"warm_pool_used_seconds", figure::warm_used_ms, "Time that warm machines were in use.", 1000},
});

constexpr auto histograms = std::to_array<Series>({
  {"time_to_ready", figure::time_to_ready, "From an environment's creation until it was ready."},
  {"cold_start", figure::cold_start, "The time to ready of environments that were not warm."},
  {"cancel_latency", figure::cancel_latency, "From a cancel until its work was seen to have stopped."},
  {"reconciliation", figure::reconciliation_time, "From an unknown outcome to a known one."},
});
// clang-format on

// In milliseconds. Each has at most two significant digits, so no sample is in the wrong one.
constexpr auto bucket_bounds = std::to_array<std::int64_t>(
    {1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10'000, 30'000, 60'000, 600'000});

std::string label(std::string_view name, std::string_view value) {
  std::string text = std::string(name) + "=\"";
  for (const char letter : value) {
    text += letter == '\\' || letter == '"' || letter == '\n' ? "\\" : "";
    text += letter == '\n' ? 'n' : letter;
  }
  return text + "\"";
}

class Exposition {
 public:
  explicit Exposition(const std::vector<TenantFigures>& tenants) : tenants_(tenants) {
    for (const TenantFigures& tenant : tenants) {
      for (const auto& [facets, figures] : tenant.of_all_time) {
        rows_.emplace_back(label("tenant", tenant.tenant) + "," + label("risk", facets.risk) + "," +
                               label("task_set", facets.task_set),
                           &figures);
      }
    }
  }

  std::string write(const PriceList& prices) && {
    begin("build_info", "gauge", "The version of the daemon.");
    sample(label("version", version()), 1);
    for (const Series& series : counters) {
      begin(std::string(series.name) + "_total", "counter", series.help);
      each_row(series);
    }
    begin("unresolved_unknowns", "gauge", "Operations that are unknown or need a person.");
    each_row({.figure = figure::unresolved});
    for (const Series& series : histograms) {
      write_histogram(series);
    }
    write_cost(prices);
    write_incidents();
    write_present_state();
    return std::move(text_);
  }

 private:
  void begin(const std::string& name, std::string_view type, std::string_view help) {
    name_ = "provost_" + name;
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  }

  void sample(const std::string& labels, double value, std::string_view suffix = "") {
    text_ += fmt::format("{}{}{{{}}} {}\n", name_, suffix, labels, value);
  }

  void each_row(const Series& series) {
    for (const auto& [labels, figures] : rows_) {
      const std::int64_t value =
          series.figure.ends_with(':') ? figures->total(series.figure) : (*figures)[series.figure];
      sample(labels, static_cast<double>(value) / series.divisor);
    }
  }

  void write_histogram(const Series& series) {
    begin(std::string(series.name) + "_seconds", "histogram", series.help);
    for (const auto& [labels, figures] : rows_) {
      const auto samples = figures->samples(series.figure);
      if (samples.empty()) {
        continue;
      }
      auto next = samples.begin();
      std::int64_t below = 0;
      for (const std::int64_t bound : bucket_bounds) {
        for (; next != samples.end() && next->first <= bound; ++next) {
          below += next->second;
        }
        sample(fmt::format("{},le=\"{}\"", labels, static_cast<double>(bound) / 1000),
               static_cast<double>(below), "_bucket");
      }
      const auto count = static_cast<double>(figures->sample_count(series.figure));
      sample(labels + ",le=\"+Inf\"", count, "_bucket");
      sample(labels, static_cast<double>(figures->sample_sum(series.figure)) / 1000, "_sum");
      sample(labels, count, "_count");
    }
  }

  void write_cost(const PriceList& prices) {
    begin("cost_total", "counter", "All cost so far, at the present prices.");
    for (const auto& [labels, figures] : rows_) {
      const json::value parts = to_json(cost_in(*figures, prices).parts);
      for (const auto& [part, amount] : parts.get_object()) {
        sample(labels + "," + label("part", part) + "," + label("currency", prices.currency),
               amount.get_double());
      }
    }
  }

  void each_kind_of_incident(const auto& amount_of) {
    for (const TenantFigures& tenant : tenants_) {
      for (const std::string_view kind : names_of(IncidentKind{})) {
        double sum = 0;
        for (const Incident& incident : tenant.incidents) {
          sum += name_of(incident.kind) == kind ? amount_of(incident) : 0;
        }
        sample(label("tenant", tenant.tenant) + "," + label("kind", kind), sum);
      }
    }
  }

  void write_incidents() {
    begin("incidents_total", "counter", "Incidents that were recorded.");
    each_kind_of_incident([](const Incident&) { return 1.0; });
    begin("incidents_open", "gauge", "Incidents that have not ended.");
    each_kind_of_incident([](const Incident& one) { return one.ended_at ? 0.0 : 1.0; });
    begin("incident_exposure_seconds", "gauge", "The durations of all incidents, added up.");
    each_kind_of_incident(
        [](const Incident& one) { return static_cast<double>(one.exposure.count()) / 1000; });
    begin("incident_operations_total", "counter", "Operations that incidents reached.");
    each_kind_of_incident(
        [](const Incident& one) { return static_cast<double>(one.reach.operations); });
  }

  void each_tenant(std::int64_t PresentState::* member) {
    for (const TenantFigures& tenant : tenants_) {
      sample(label("tenant", tenant.tenant), static_cast<double>(tenant.present.*member));
    }
  }

  void write_present_state() {
    begin("audit_records_total", "counter", "Audit records that were counted.");
    each_tenant(&PresentState::audit_records);
    begin("audit_records_damaged_total", "counter", "Those that were missing or altered by then.");
    each_tenant(&PresentState::damaged_records);
    begin("audit_records_uncounted", "gauge", "Audit records that are yet to be counted.");
    each_tenant(&PresentState::uncounted_records);
    begin("policy_exceptions", "gauge", "Grants and hosts entries in the policy.");
    each_tenant(&PresentState::policy_exceptions);
    begin("residual_resources", "gauge", "Environments and commands that should be gone.");
    each_tenant(&PresentState::residual_resources);
    begin("environments", "gauge", "Environments that exist.");
    for (const TenantFigures& tenant : tenants_) {
      for (const auto& [state, count] : tenant.present.environments) {
        sample(label("tenant", tenant.tenant) + "," + label("state", state),
               static_cast<double>(count));
      }
    }
  }

  const std::vector<TenantFigures>& tenants_;
  std::vector<std::pair<std::string, const Figures*>> rows_;  // with their labels
  std::string name_;                                          // of the family under way
  std::string text_;
};

}  // namespace

std::string exposition_of(const std::vector<TenantFigures>& tenants, const PriceList& prices) {
  return Exposition(tenants).write(prices);
}

}  // namespace provost::metrics
