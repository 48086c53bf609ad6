#include "insight/rollout/measures.h"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/format.h>

#include "base/units.h"
#include "harness/services.h"
#include "insight/metrics/cost.h"

namespace provost::rollout {
namespace {

constexpr double least_growth = 16 * mebibyte;

struct Gauge {
  const char* name;
  const char* title;
  RolloutAspect aspect;
  Samples RunFigures::* samples;
};

constexpr std::array gauges{
    Gauge{"time_to_ready", "the time to ready", RolloutAspect::readiness,
          &RunFigures::time_to_ready_ms},
    Gauge{"cold_start", "a cold start", RolloutAspect::cold_start, &RunFigures::cold_start_ms},
    Gauge{"cost", "the cost of a Run", RolloutAspect::cost, &RunFigures::cost}};

Tolerance tolerance_of(const Gauge& gauge, const RolloutCheck& settings,
                       const RunFigures& baseline) {
  if (gauge.aspect == RolloutAspect::cost) {
    return {settings.max_cost_rise_percent, median(baseline.cost_of_least_delay).value_or(0)};
  }
  return {settings.max_slowdown_percent, static_cast<double>(settings.min_delay.count())};
}

double cost_of_delay(const Operation& operation, EnvironmentRecord environment, Duration delay,
                     const PriceList& prices) {
  const double usual = metrics::cost_of(operation, &environment, prices);
  environment.created_at -= delay;
  environment.busy_time += delay;
  return metrics::cost_of(operation, &environment, prices) - usual;
}

}  // namespace

void RunFigures::add(const RunFigures& more) {
  for (const auto list : {&RunFigures::time_to_ready_ms, &RunFigures::cold_start_ms,
                          &RunFigures::cost, &RunFigures::cost_of_least_delay}) {
    std::ranges::copy(more.*list, std::back_inserter(this->*list));
  }
}

RunFigures Measuring::figures_of(const std::vector<Operation>& operations) const {
  RunFigures figures;
  std::set<std::string> counted;
  double cost = 0;
  double cost_of_least_delay = 0;
  bool is_over = true;
  for (const Operation& operation : operations) {
    std::optional<EnvironmentRecord> record;
    if (operation.environment_id && counted.insert(*operation.environment_id).second) {
      record = studio_.services.environments.find(studio_.caller.tenant, *operation.environment_id);
    }
    if (record && record->purpose == Purpose::living) {
      is_over = is_over && record->is_gone();
    } else if (record) {
      // It goes after its caller has the answer, so some would have gone by now and some not.
      record->destroyed_at.reset();
    }
    cost += metrics::cost_of(operation, record ? &*record : nullptr, prices_);
    if (!record || !record->ready_at) {
      continue;
    }
    cost_of_least_delay += cost_of_delay(operation, *record, settings_.min_delay, prices_);
    const std::chrono::duration<double, std::milli> time = *record->ready_at - record->created_at;
    figures.time_to_ready_ms = {time.count()};
    if (record->boundary.provisioning != Provisioning::warm) {
      figures.cold_start_ms = {time.count()};
    }
  }
  if (is_over && !figures.time_to_ready_ms.empty()) {
    figures.cost = {cost};
    figures.cost_of_least_delay = {cost_of_least_delay};
  }
  return figures;
}

Sides<RunFigures> Measuring::figures_of(const Trial& trial) const {
  Sides<RunFigures> figures;
  for (const Take& take : trial.takes.baseline) {
    figures.baseline.add(figures_of(take.operations));
  }
  for (const Take& take : trial.takes.candidate) {
    figures.candidate.add(figures_of(take.operations));
  }
  return figures;
}

Sides<RunFigures> Measuring::figures_of(const Sides<LiveRuns>& live) const {
  Sides<RunFigures> figures;
  for (const LiveRun& run : live.baseline) {
    figures.baseline.add(figures_of(run.operations));
  }
  for (const LiveRun& run : live.candidate) {
    figures.candidate.add(figures_of(run.operations));
  }
  return figures;
}

bool Measuring::is_suspect(const Sides<RunFigures>& figures) const {
  return std::ranges::any_of(gauges, [&](const Gauge& gauge) {
    const Samples& before = figures.baseline.*gauge.samples;
    const Samples& after = figures.candidate.*gauge.samples;
    // Noise only ever adds time.
    return !before.empty() && !after.empty() &&
           tolerance_of(gauge, settings_, figures.baseline)
               .is_exceeded(std::ranges::min(before), std::ranges::min(after));
  });
}

void Measuring::compare(const Sides<RunFigures>& figures, const std::string& where,
                        Findings& findings) const {
  for (const Gauge& gauge : gauges) {
    const Samples& before = figures.baseline.*gauge.samples;
    const Samples& after = figures.candidate.*gauge.samples;
    const bool repeats_readiness = gauge.aspect == RolloutAspect::cold_start &&
                                   before == figures.baseline.time_to_ready_ms &&
                                   after == figures.candidate.time_to_ready_ms;
    if (repeats_readiness ||
        !has_risen(before, after, tolerance_of(gauge, settings_, figures.baseline))) {
      continue;
    }
    const auto show = [&](const Samples& samples) {
      const double middle = median(samples).value_or(0);
      return gauge.aspect == RolloutAspect::cost
                 ? fmt::format("{:.3g} {}", middle, prices_.currency)
                 : fmt::format("{:.0f} ms", middle);
    };
    findings.fail(
        gauge.aspect, gauge.name,
        fmt::format("{} {} rises from {} to {} (medians of {} and {} samples)", gauge.title, where,
                    show(before), show(after), before.size(), after.size()));
  }
}

std::vector<RolloutMeasure> Measuring::medians_of(const Sides<RunFigures>& figures,
                                                  const std::string& source) const {
  std::vector<RolloutMeasure> measures;
  for (const Gauge& gauge : gauges) {
    const Samples& before = figures.baseline.*gauge.samples;
    const Samples& after = figures.candidate.*gauge.samples;
    measures.push_back({gauge.name, source,
                        gauge.aspect == RolloutAspect::cost ? prices_.currency : "ms",
                        median(before), median(after), before.size(), after.size()});
  }
  return measures;
}

RolloutMeasure Measuring::compare_sizes(const Sides<TemplateRecord>& versions,
                                        Findings& findings) const {
  const auto before = static_cast<double>(versions.baseline.size);
  const auto after = static_cast<double>(versions.candidate.size);
  if (Tolerance{settings_.max_growth_percent, least_growth}.is_exceeded(before, after)) {
    findings.fail(
        RolloutAspect::cold_start, "size",
        fmt::format("the image, which a machine must get before its first start, grows "
                    "from {} to {}",
                    format_size(versions.baseline.size), format_size(versions.candidate.size)));
  }
  return {"size", "template", "bytes", before, after, 1, 1};
}

}  // namespace provost::rollout
