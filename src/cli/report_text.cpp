#include "cli/report_text.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/terminal.h"

namespace provost::cli {
namespace {

constexpr std::size_t most_shown_domains = 10;
constexpr std::array tier_titles{"P0 CORRECTNESS", "P1 RELIABILITY", "P2 ECONOMICS"};

std::string format_metric_value(const Metric& metric, const std::string& currency) {
  if (!metric.value) {
    return "undefined";
  }
  switch (metric.unit) {
    case MetricUnit::ratio:
      return fmt::format("{:.1f}%", 100 * *metric.value);
    case MetricUnit::ms:
      return format_duration(Duration(*metric.value < 10'000
                                          ? std::llround(*metric.value)
                                          : 1000 * std::llround(*metric.value / 1000)));
    case MetricUnit::money:
      return format_amount(metric.value) + " " + currency;
    case MetricUnit::count:
      break;
  }
  return fmt::format("{:.0f}", *metric.value);
}

std::string format_metrics(const MetricsReport& report, bool with_formulas) {
  std::vector<Row> rows;
  std::optional<MetricTier> tier;
  for (const Metric& metric : report.metrics) {
    if (std::exchange(tier, metric.tier) != metric.tier) {
      rows.emplace_back();
      rows.push_back({tier_titles.at(static_cast<std::size_t>(metric.tier))});
    }
    const bool shows_samples = metric.unit != MetricUnit::count && metric.samples > 0;
    Row& row = rows.emplace_back(
        Row{"  " + metric.name, format_metric_value(metric, report.cost.currency)});
    if (metric.covers == MetricSpan::now) {
      row.emplace_back("now");
    } else if (shows_samples || with_formulas) {
      row.push_back(shows_samples ? fmt::format("n={}", metric.samples) : "");
    }
    if (with_formulas) {
      row.push_back(metric.formula);
    }
  }
  return format_table(rows);
}

std::string format_cost(const CostReport& cost) {
  std::vector<Row> rows{{"COST", cost.currency}};
  const auto add = [&](std::string_view part, double amount) {
    rows.push_back({"  " + std::string(part), format_amount(amount)});
  };
  CostParts::describe(cost.parts, add);
  add("total", cost.total);
  std::string text = "\n" + format_table(rows);
  if (cost.providers.size() > 1) {
    rows = {{"PROVIDER", "COST", "VERIFIED RUNS", "FOR EACH"}};
    for (const ProviderCost& one : cost.providers) {
      rows.push_back({one.provider, format_amount(one.total), std::to_string(one.verified_runs),
                      format_amount(one.per_verified_run)});
    }
    text += "\n" + format_table(rows);
  }
  return text;
}

}  // namespace

std::string format_amount(std::optional<double> amount) {
  if (!amount) {
    return "undefined";
  }
  if (*amount == std::round(*amount)) {
    return fmt::format("{:.0f}", *amount);
  }
  const auto magnitude = static_cast<int>(std::floor(std::log10(std::abs(*amount))));
  return fmt::format("{:.{}f}", *amount, std::clamp(2 - magnitude, 0, 12));
}

std::string format_metrics_report(const MetricsReport& report, bool with_formulas) {
  const ReportScope& scope = report.scope;
  std::string text = format_table(
      {{"window", format_to_the_second(scope.since) + " to " + format_to_the_second(scope.until)},
       {"tenant", scope.tenant == every_tenant ? "all" : scope.tenant},
       {"risk", scope.risk ? text_of(*scope.risk) : "all"},
       {"task set", scope.task_set.value_or("all")},
       {"work", count_of(report.operations, "operation") + " in " + count_of(report.runs, "Run")}});
  text += format_metrics(report, with_formulas) + format_cost(report.cost);
  if (!report.blocked_domains.empty()) {
    std::vector<Row> rows{{"BLOCKED", "TIMES"}};
    for (const BlockedDomain& domain : report.blocked_domains) {
      if (rows.size() <= most_shown_domains) {
        rows.push_back({domain.host, std::to_string(domain.count)});
      }
    }
    text += "\n" + format_table(rows);
  }
  return report.incidents.empty() ? text : text + "\n" + format_incidents(report.incidents);
}

std::string format_incidents(const std::vector<Incident>& incidents) {
  std::vector<Row> rows{{"INCIDENT", "KIND", "STARTED", "EXPOSURE", "REACH", "NOTE"}};
  for (const Incident& one : incidents) {
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(one.exposure);
    rows.push_back({one.incident_id, text_of(one.kind), format_to_the_second(one.started_at),
                    format_duration(seconds) + (one.ended_at ? "" : ", open"),
                    count_of(one.reach.operations, "operation") + ", " +
                        count_of(one.reach.environments, "environment"),
                    abbreviate(one.note, 60)});
  }
  return format_table(rows);
}

}  // namespace provost::cli
