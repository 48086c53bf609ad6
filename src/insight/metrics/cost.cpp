#include "insight/metrics/cost.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/units.h"
#include "insight/metrics/counting.h"

namespace provost::metrics {
namespace {

constexpr double ms_in_hour = 3'600'000;

struct Conversion {
  std::string_view figure;
  double Consumption::* member;
  double divisor;
};

constexpr auto conversions = std::to_array<Conversion>({
    {figure::environments, &Consumption::environments, 1},
    {figure::busy_cpu, &Consumption::busy_cpu_hours, 1000 * ms_in_hour},
    {figure::busy_memory, &Consumption::busy_memory_gib_hours, 1024 * ms_in_hour},
    {figure::idle_cpu, &Consumption::idle_cpu_hours, 1000 * ms_in_hour},
    {figure::idle_memory, &Consumption::idle_memory_gib_hours, 1024 * ms_in_hour},
    {figure::disk, &Consumption::disk_gib_hours, 1024 * ms_in_hour},
    {figure::snapshot_bytes, &Consumption::snapshot_gib, gibibyte},
    {figure::browser_ms, &Consumption::browser_hours, ms_in_hour},
    {figure::network_bytes, &Consumption::network_gib, gibibyte},
    {figure::gpu_ms, &Consumption::gpu_hours, ms_in_hour},
    {figure::artifact_bytes, &Consumption::artifact_gib, gibibyte},
});

}  // namespace

CostReport cost_in(const Figures& figures, const PriceList& prices) {
  std::map<std::string, ProviderCost> providers;
  for (const Conversion& conversion : conversions) {
    for (const auto& [provider, value] : figures.family(conversion.figure)) {
      providers[provider].consumption.*conversion.member =
          static_cast<double>(value) / conversion.divisor;
    }
  }
  for (const auto& [provider, count] : figures.family(figure::verified_runs)) {
    providers[provider].verified_runs = count;
  }
  CostReport report{.currency = prices.currency, .prices = prices.common};
  for (auto& [name, provider] : providers) {
    CostParts own;
    own.add(provider.consumption, prices.on(name));
    report.parts.add(provider.consumption, prices.on(name));
    report.verified_runs += provider.verified_runs;
    provider.provider = name;
    provider.total = own.total();
    provider.per_verified_run =
        ratio(provider.total, static_cast<std::int64_t>(provider.verified_runs));
    report.providers.push_back(provider);
  }
  std::ranges::stable_sort(report.providers, {}, [](const ProviderCost& one) {
    return one.per_verified_run.value_or(std::numeric_limits<double>::infinity());
  });
  report.total = report.parts.total();
  report.per_verified_run = ratio(report.total, static_cast<std::int64_t>(report.verified_runs));
  return report;
}

MeasuredRates rates_in(const Figures& figures) {
  // What its checks take goes with each environment.
  const std::int64_t count =
      figures.total(figure::environments) - figures[figure::check_environments];
  const std::int64_t running = figures[figure::busy_ms] + figures[figure::idle_ms];
  const auto value = [&](std::string_view name) { return static_cast<double>(figures[name]); };
  const auto sum = [&](std::string_view start) {
    return static_cast<double>(figures.total(start));
  };
  return {.samples = static_cast<std::uint64_t>(std::max<std::int64_t>(count, 0)),
          .lifetime_ms = ratio(static_cast<double>(running), running > 0 ? count : 0),
          .cold_start_ms = ratio(static_cast<double>(figures.sample_sum(figure::cold_start)),
                                 figures.sample_count(figure::cold_start)),
          .teardown_ms = ratio(value(figure::teardown_ms), figures[figure::teardowns]),
          .cpu = ratio(sum(figure::busy_cpu) / 1000, figures[figure::busy_ms]),
          .memory_mb = ratio(sum(figure::busy_memory), figures[figure::busy_ms]),
          .disk_mb = ratio(sum(figure::disk), figures[figure::life_ms]),
          .idle_share = ratio(value(figure::idle_ms), running),
          .browser_share = ratio(sum(figure::browser_ms), running),
          .gpus = ratio(sum(figure::gpu_ms), running),
          .snapshot_bytes = ratio(sum(figure::snapshot_bytes), count),
          .artifact_bytes = ratio(sum(figure::artifact_bytes), count),
          .network_bytes = ratio(sum(figure::network_bytes), count),
          .success_rate = ratio(sum(figure::verified_runs), figures[figure::judged_runs])};
}

double cost_of(const Operation& operation, const EnvironmentRecord* environment,
               const PriceList& prices) {
  Figures figures = figures_of(operation, {});
  if (environment != nullptr) {
    figures.add(figures_of(*environment, std::nullopt));
    figures.add(use_of(*environment, operation.finished_at.value_or(now())));
  }
  return cost_in(figures, prices).total;
}

}  // namespace provost::metrics
