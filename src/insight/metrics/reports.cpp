#include "insight/metrics/reports.h"

#include <algorithm>

#include "base/files.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "contract/environment_json.h"
#include "contract/validation.h"
#include "control/stored_record.h"
#include "execution/gateway/gateway.h"
#include "harness/services.h"
#include "insight/metrics/bookings.h"
#include "insight/metrics/cost.h"
#include "insight/metrics/counting.h"
#include "insight/metrics/exposition.h"
#include "insight/metrics/incidents.h"
#include "insight/metrics/tallier.h"
#include "insight/metrics/telemetry.h"
#include "insight/metrics/vulnerabilities.h"
#include "insight/metrics/window.h"

namespace provost {
namespace metrics {
namespace {

constexpr std::size_t most_listed_in_report = 100;
constexpr std::size_t shortest_scrape_token = 16;

// Of one tenant, or of all that have a log.
std::vector<FeedCursor> cursors_of(Database& database, const std::string& tenant) {
  Snapshot snapshot = database.read();
  std::vector<FeedCursor> cursors = feed_cursors(snapshot);
  if (tenant != every_tenant) {
    std::erase_if(cursors, [&](const FeedCursor& cursor) { return cursor.tenant != tenant; });
    cursors.resize(1, {tenant});
  }
  std::ranges::sort(cursors, {}, &FeedCursor::tenant);
  return cursors;
}

void add_present_state(Services& services, const FeedCursor& cursor,
                       const std::map<Facets, Figures>& of_all_time, PresentState& present) {
  present.audit_records += cursor.sequence;
  present.damaged_records += cursor.damaged;
  present.uncounted_records += std::max<std::int64_t>(cursor.head - cursor.sequence, 0);
  present.policy_exceptions = static_cast<std::int64_t>(services.policy.edition()->exceptions);
  for (const auto& [facets, figures] : of_all_time) {
    present.residual_resources += figures[figure::unconfirmed_stops];
  }
  Snapshot snapshot = services.database.read();
  snapshot.for_each(
      "SELECT state, CASE WHEN record ->> 'problem' IS NOT NULL THEN record END FROM environments "
      "WHERE tenant = $1 AND state <> 'destroyed' AND state <> 'failed' ORDER BY environment_id",
      {cursor.tenant}, [&](const Row& row) {
        ++present.environments[std::string(row.text(0))];
        if (!row.text(1).empty() && is_left_behind(from_record<EnvironmentRecord>(row.text(1)))) {
          ++present.residual_resources;
        }
      });
}

std::map<Facets, Figures> read_all_time(Database& database, const std::string& tenant) {
  Snapshot snapshot = database.read();
  return figures_of_all_time(snapshot, tenant);
}

bool is_within(const ReportScope& scope, const Incident& incident) {
  return incident.started_at < scope.until &&
         incident.ended_at.value_or(Time::max()) >= scope.since &&
         (!scope.risk || scope.risk == incident.risk) &&
         scope.task_set.value_or(incident.task_set) == incident.task_set;
}

ReportPoint point_of(Time start, const Figures& figures, const PriceList& prices) {
  const auto count = [&](std::string_view name) {
    return static_cast<std::uint64_t>(figures[name]);
  };
  return {start,
          count(figure::operations),
          count(figure::verified),
          count(figure::failed),
          count(figure::denied),
          count(figure::unresolved),
          figures.percentile(figure::time_to_ready, 95),
          cost_in(figures, prices).total};
}

std::vector<BlockedDomain> most_blocked(const Figures& figures) {
  std::vector<BlockedDomain> domains;
  for (const auto& [host, count] : figures.family(figure::blocked)) {
    domains.push_back({host, static_cast<std::uint64_t>(std::max<std::int64_t>(count, 0))});
  }
  std::ranges::stable_sort(domains, std::greater(), &BlockedDomain::count);
  domains.resize(std::min(domains.size(), most_listed_in_report));
  return domains;
}

ReportScope scope_of(const Identity& caller, const ReportQuery& query, const ReportWindow& window) {
  const bool is_of_all = caller.role == Role::owner && query.tenant == every_tenant;
  ReportScope scope{window.since, window.until,
                    is_of_all ? std::string(every_tenant) : overseen_tenant(caller, query.tenant),
                    query.risk};
  if (query.task_set) {
    if (query.task_set->empty()) {
      refuse_input("`task_set` is empty; leave it out for all task sets");
    }
    scope.task_set = task_set_name(*query.task_set);
  }
  return scope;
}

}  // namespace
}  // namespace metrics

struct Reports::Parts {
  Services& services;
  Harness& harness;
  metrics::SettingsSource settings;
  metrics::Incidents incidents{services};
  metrics::Vulnerabilities vulnerabilities{services};
  metrics::Telemetry telemetry{services.gateway.facilities(), settings};
  metrics::Tallier tallier{services, harness, telemetry};

  // Figures are wanted most when something is wrong, so they are given even then.
  std::vector<std::string> bring_up_to_date() {
    std::vector<std::string> warnings;
    try {
      services.refresh_policy();
    } catch (const Error&) {
      warnings.emplace_back("config.yaml cannot be read, so its last good prices are used");
    }
    try {
      tallier.catch_up();
    } catch (const Error& error) {
      log_line(std::string("cannot count the latest events: ") + error.what());
      warnings.emplace_back("the latest events could not be counted; the daemon's log says why");
    }
    return warnings;
  }
};

Reports::Reports(Services& services, Harness& harness,
                 std::function<std::shared_ptr<const MetricsSettings>()> settings)
    : parts_(new Parts{services, harness, std::move(settings)}) {}

Reports::~Reports() = default;

MetricsReport Reports::report(const Identity& caller, const ReportQuery& query) {
  using namespace metrics;
  Services& services = parts_->services;
  const ReportWindow window = ReportWindow::parse(query.since, query.until, query.step, now());
  MetricsReport report{.scope = scope_of(caller, query, window), .step = window.step};
  const ReportScope& scope = report.scope;
  report.warnings = parts_->bring_up_to_date();
  const PriceList prices = parts_->settings()->prices;

  const std::vector<Time> boundaries = window.boundaries();
  std::vector<Figures> steps(boundaries.size() - 1);
  std::map<std::string, Figures> by_tenant;
  PresentState present;
  for (const FeedCursor& cursor : cursors_of(services.database, scope.tenant)) {
    add_present_state(services, cursor, read_all_time(services.database, cursor.tenant), present);
    std::ranges::copy_if(parts_->incidents.of(cursor.tenant), std::back_inserter(report.incidents),
                         [&](const Incident& incident) { return is_within(scope, incident); });
    Selection selection{cursor.tenant, scope.task_set};
    if (scope.risk) {
      selection.risk = name_of(*scope.risk);
    }
    Snapshot snapshot = services.database.read();
    for (std::size_t index = 0; index < steps.size(); ++index) {
      const Figures own =
          figures_between(snapshot, selection, boundaries[index], boundaries[index + 1]);
      steps[index].add(own);
      by_tenant[cursor.tenant].add(own);
    }
  }
  Figures figures;
  for (const auto& [tenant, own] : by_tenant) {
    figures.add(own);
  }
  for (std::size_t index = 0; index < steps.size(); ++index) {
    report.series.push_back(point_of(boundaries[index], steps[index], prices));
  }
  report.operations = figures[figure::operations];
  report.runs = figures[figure::runs];
  report.cost = cost_in(figures, prices);
  report.rates = rates_in(figures);
  report.blocked_domains = most_blocked(figures);
  report.metrics = metrics_of({figures, report.cost, report.incidents, present,
                               parts_->vulnerabilities.among(by_tenant, report.warnings)});
  std::ranges::stable_sort(report.incidents, std::greater(), &Incident::started_at);
  report.incidents.resize(std::min(report.incidents.size(), most_listed_in_report));
  // A few are always on their way while work goes on.
  if (present.uncounted_records > 1000) {
    report.warnings.push_back(count_of(present.uncounted_records, "audit record") +
                              " are yet to be counted, so recent work is missing");
  }
  return report;
}

std::string Reports::scrape(const Identity& caller) {
  using namespace metrics;
  Services& services = parts_->services;
  const std::string tenant =
      caller.role == Role::owner ? std::string(every_tenant) : overseen_tenant(caller, {});
  parts_->bring_up_to_date();
  std::vector<TenantFigures> tenants;
  for (const FeedCursor& cursor : cursors_of(services.database, tenant)) {
    TenantFigures& own = tenants.emplace_back(
        TenantFigures{cursor.tenant, read_all_time(services.database, cursor.tenant),
                      parts_->incidents.of(cursor.tenant)});
    add_present_state(services, cursor, own.of_all_time, own.present);
  }
  return exposition_of(tenants, parts_->settings()->prices);
}

// The file is read each time, so that the token can be changed while the daemon runs.
bool Reports::is_scrape_token(std::string_view token) const {
  const std::string file = parts_->settings()->scrape_token_file;
  const std::string text = file.empty() ? "" : read_file_if_present(file, kibibyte).value_or("");
  const std::string_view expected = trim(without_bom(text));
  return expected.size() >= metrics::shortest_scrape_token && sha256(expected) == sha256(token);
}

metrics::Incidents& Reports::incidents() {
  return parts_->incidents;
}

void Reports::catch_up() {
  parts_->bring_up_to_date();
}

void Reports::shut_down() {
  parts_->tallier.shut_down();
}

}  // namespace provost
