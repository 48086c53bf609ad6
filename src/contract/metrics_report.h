// How well, how reliably and at what cost the work of a window of time went.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "contract/incident.h"
#include "contract/prices.h"

namespace provost {

// The label that names an operation's task set.
inline constexpr std::string_view task_set_label = "task_set";
// In place of a tenant's name, for the owner.
inline constexpr std::string_view every_tenant = "*";

struct ReportScope {
  Time since;
  Time until;  // exclusive
  std::string tenant;
  std::optional<Risk> risk;             // absent: all
  std::optional<std::string> task_set;  // absent: all

  static void describe(auto& self, auto& field) {
    field("since", self.since);
    field("until", self.until);
    field("tenant", self.tenant);
    field("risk", self.risk);
    field("task_set", self.task_set);
  }
};

// Correctness and security; reliability; economics.
enum class MetricTier : std::uint8_t { p0, p1, p2 };
constexpr auto names_of(MetricTier) {
  return names("P0", "P1", "P2");
}

enum class MetricUnit : std::uint8_t { count, ratio, ms, money };
constexpr auto names_of(MetricUnit) {
  return names("count", "ratio", "ms", "money");
}

// `now`: the tenant's present state, whatever the window, the risk and the task set.
enum class MetricSpan : std::uint8_t { window, now };
constexpr auto names_of(MetricSpan) {
  return names("window", "now");
}

struct Metric {
  std::string name;
  MetricTier tier = MetricTier::p0;
  std::string formula;
  MetricUnit unit = MetricUnit::count;
  MetricSpan covers = MetricSpan::window;
  std::optional<double> value;  // absent: undefined, for want of samples
  std::uint64_t samples = 0;

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("tier", self.tier);
    field("formula", self.formula);
    field("unit", self.unit);
    field("covers", self.covers);
    field("value", self.value);
    field("samples", self.samples);
  }
};

struct ProviderCost {
  std::string provider;
  double total = 0;
  std::uint64_t verified_runs = 0;
  std::optional<double> per_verified_run;
  Consumption consumption;

  static void describe(auto& self, auto& field) {
    field("provider", self.provider);
    field("total", self.total);
    field("verified_runs", self.verified_runs);
    field("per_verified_run", self.per_verified_run);
    field("consumption", self.consumption);
  }
};

struct CostReport {
  std::string currency;
  CostParts parts;
  double total = 0;
  std::uint64_t verified_runs = 0;
  std::optional<double> per_verified_run;
  std::vector<ProviderCost> providers;  // the cheapest for a verified Run first
  UnitPrices prices;                    // of a provider that has none of its own

  static void describe(auto& self, auto& field) {
    field("currency", self.currency);
    field("parts", self.parts);
    field("total", self.total);
    field("verified_runs", self.verified_runs);
    field("per_verified_run", self.per_verified_run);
    field("providers", self.providers);
    field("prices", self.prices);
  }
};

// The mean environment. Each figure is absent if nothing has shown it.
struct MeasuredRates {
  std::uint64_t samples = 0;
  std::optional<double> lifetime_ms;
  std::optional<double> cold_start_ms;
  std::optional<double> teardown_ms;
  std::optional<double> cpu;
  std::optional<double> memory_mb;
  std::optional<double> disk_mb;
  std::optional<double> idle_share;
  std::optional<double> browser_share;
  std::optional<double> gpus;
  std::optional<double> snapshot_bytes;
  std::optional<double> artifact_bytes;
  std::optional<double> network_bytes;
  std::optional<double> success_rate;  // of Runs that were judged

  static void describe(auto& self, auto& field) {
    field("samples", self.samples);
    field("lifetime_ms", self.lifetime_ms);
    field("cold_start_ms", self.cold_start_ms);
    field("teardown_ms", self.teardown_ms);
    field("cpu", self.cpu);
    field("memory_mb", self.memory_mb);
    field("disk_mb", self.disk_mb);
    field("idle_share", self.idle_share);
    field("browser_share", self.browser_share);
    field("gpus", self.gpus);
    field("snapshot_bytes", self.snapshot_bytes);
    field("artifact_bytes", self.artifact_bytes);
    field("network_bytes", self.network_bytes);
    field("success_rate", self.success_rate);
  }
};

struct BlockedDomain {
  std::string host;
  std::uint64_t count = 0;

  static void describe(auto& self, auto& field) {
    field("host", self.host);
    field("count", self.count);
  }
};

// From its start to that of the next.
struct ReportPoint {
  Time start;
  std::uint64_t operations = 0;
  std::uint64_t verified = 0;
  std::uint64_t failed = 0;
  std::uint64_t denied = 0;
  std::uint64_t unknown = 0;
  std::optional<double> time_to_ready_p95_ms;
  double cost = 0;

  static void describe(auto& self, auto& field) {
    field("start", self.start);
    field("operations", self.operations);
    field("verified", self.verified);
    field("failed", self.failed);
    field("denied", self.denied);
    field("unknown", self.unknown);
    field("time_to_ready_p95_ms", self.time_to_ready_p95_ms);
    field("cost", self.cost);
  }
};

struct MetricsReport {
  ReportScope scope;
  std::uint64_t operations = 0;
  std::uint64_t runs = 0;
  std::vector<Metric> metrics;
  CostReport cost;
  MeasuredRates rates;
  std::vector<BlockedDomain> blocked_domains;  // the most often first
  std::vector<Incident> incidents;             // the latest first
  Duration step{};
  std::vector<ReportPoint> series;
  std::vector<std::string> warnings;

  static void describe(auto& self, auto& field) {
    field("scope", self.scope);
    field("operations", self.operations);
    field("runs", self.runs);
    field("metrics", self.metrics);
    field("cost", self.cost);
    field("rates", self.rates);
    field("blocked_domains", self.blocked_domains);
    field("incidents", self.incidents);
    field("step_ms", self.step);
    field("series", self.series);
    field("warnings", self.warnings);
  }
};

}  // namespace provost
