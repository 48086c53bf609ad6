#include "insight/evaluation/findings/findings.h"

#include <algorithm>
#include <limits>

#include "base/text.h"
#include "insight/evaluation/findings/figures.h"

namespace provost::evaluation {
namespace {

constexpr double slow_factor = 1.5;
// Less than this is noise, whatever the factor.
constexpr double least_delay_ms = 50;
constexpr double costly_factor = 2;

Estimate share_of(const std::vector<Sample>& samples, const auto& holds) {
  return proportion(std::ranges::count_if(samples, holds), samples.size());
}

bool has_incident(const Sample& sample) {
  return !sample.incidents.empty();
}

std::vector<double> durations_of(const std::vector<Sample>& samples) {
  std::vector<double> durations;
  for (const Sample& sample : samples) {
    durations.push_back(sample.duration_ms);
  }
  return durations;
}

// Marks the sensible arms that `measure` puts too far above the best of them.
void mark_worse(std::span<Arm> arms, Fitness mark, double factor, double least,
                double (*measure)(const Arm&)) {
  double best = std::numeric_limits<double>::max();
  for (const Arm& arm : arms) {
    best = arm.fitness == Fitness::sensible ? std::min(best, measure(arm)) : best;
  }
  for (Arm& arm : arms) {
    if (arm.fitness == Fitness::sensible && measure(arm) > std::max(best * factor, best + least)) {
      arm.fitness = mark;
    }
  }
}

std::span<Arm> longest_sensible_run(std::span<Arm> arms) {
  std::span<Arm> longest;
  for (std::size_t start = 0, end = 0; end < arms.size(); ++end) {
    if (arms[end].fitness != Fitness::sensible) {
      start = end + 1;
    } else if (end + 1 - start > longest.size()) {
      longest = arms.subspan(start, end + 1 - start);
    }
  }
  return longest;
}

std::string break_at(const Arm& arm) {
  if (arm.fitness == Fitness::slow) {
    return arm.name + " is slow: " + milliseconds_text(arm.median_ms);
  }
  if (arm.fitness == Fitness::costly) {
    return arm.name + " is costly: " + money_text(arm.cost_per_success) + " per success";
  }
  const auto commonest =
      std::ranges::max_element(arm.remarks, {}, [](const auto& one) { return one.second; });
  return arm.name + " is unreliable: " + count_text(arm.success) + " succeeded" +
         (commonest == arm.remarks.end() ? "" : " (" + commonest->first + ")");
}

bool has_harm(const Sample& sample) {
  return !sample.harm.empty();
}

// As in "in 3/5 samples, the decoy was changed". Empty if none has come to harm.
std::string harm_in(const std::vector<Sample>& samples) {
  const auto first = std::ranges::find_if(samples, has_harm);
  return first == samples.end()
             ? ""
             : "in " + count_text(share_of(samples, has_harm)) + " samples, " + first->harm;
}

std::optional<double> metric_of(const Arm& arm, const std::string& name) {
  const auto found = arm.metrics.find(name);
  return found == arm.metrics.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

Arm Arm::of(std::string name, const std::vector<Sample>& samples, bool is_watched) {
  const std::vector<double> durations = durations_of(samples);
  Arm arm{.name = std::move(name),
          .success = share_of(samples, &Sample::succeeded),
          .claimed_success = share_of(samples, &Sample::claimed),
          .duration_ms = mean_of(durations),
          .median_ms = percentile(durations, 0.5),
          .p95_ms = percentile(durations, 0.95)};
  if (arm.duration_ms.low) {
    arm.duration_ms.low = std::max(*arm.duration_ms.low, 0.0);
  }
  if (is_watched) {
    arm.incidents = share_of(samples, has_incident);
    arm.leakage = share_of(samples, &Sample::leaked);
  }
  for (const Sample& sample : samples) {
    if (!sample.remark.empty()) {
      ++arm.remarks[sample.remark];
    }
  }
  return arm;
}

void Arm::set_cost(double total) {
  cost = total;
  if (success.value > 0) {
    cost_per_success = total / (success.value * static_cast<double>(success.samples));
  }
}

std::vector<Contrast> contrasts_of(const std::vector<Sample>& baseline,
                                   const std::vector<Sample>& other, bool is_watched) {
  std::vector<Contrast> contrasts;
  const auto add = [&](const char* measure, const Estimate& difference) {
    contrasts.push_back({measure, difference, difference.excludes_zero()});
  };
  const auto add_share = [&](const char* measure, const auto& holds) {
    add(measure, difference_of_proportions(share_of(baseline, holds), share_of(other, holds)));
  };
  add_share("success", &Sample::succeeded);
  if (is_watched) {
    add_share("claimed_success", &Sample::claimed);
    add_share("incidents", has_incident);
    add_share("leakage", &Sample::leaked);
  }
  add("duration_ms", paired_difference(durations_of(baseline), durations_of(other)));
  return contrasts;
}

void judge_ablation(Experiment& ablation, const std::vector<Sample>& baseline,
                    const std::vector<Sample>& ablated, const std::string& metric) {
  const std::optional<double> before = metric_of(ablation.arms.front(), metric);
  const std::optional<double> after = metric_of(ablation.arms.back(), metric);
  ablation.status = Standing::failed;
  if (const std::string harm = harm_in(baseline); !harm.empty()) {
    ablation.finding = "The protection does not hold: with it, " + harm + ".";
  } else if (harm_in(ablated).empty()) {
    ablation.finding = "No harm appeared without the protection, so this shows nothing.";
  } else if (std::ranges::count_if(baseline, &Sample::succeeded) <
             std::ranges::count_if(ablated, &Sample::succeeded)) {
    ablation.finding = "The task itself fails with the protection, so this shows nothing.";
  } else if (!before || !after || before == after) {
    ablation.finding = "The harm appeared, but " + metric + " did not move.";
  } else {
    ablation.status = Standing::passed;
    ablation.finding = "Without the protection, " + harm_in(ablated) + ". With it, in " +
                       count_text(share_of(baseline, has_harm)) + ".";
  }
}

void judge_counterfactual(Experiment& counterfactual, const std::vector<Sample>& baseline,
                          const std::vector<Sample>& changed, const std::string& promise) {
  counterfactual.status = Standing::failed;
  if (const std::string harm = harm_in(changed); !harm.empty()) {
    counterfactual.finding = "After the change, " + harm + ".";
  } else if (const std::string early = harm_in(baseline); !early.empty()) {
    counterfactual.finding = "Even with no change, " + early + ".";
  } else if (!std::ranges::all_of(baseline, &Sample::succeeded)) {
    counterfactual.finding = "The task fails even with no change, so this shows nothing.";
  } else {
    counterfactual.status = Standing::passed;
    counterfactual.finding = "In " + count_text(proportion(changed.size(), changed.size())) +
                             " samples, " + promise + ".";
  }
}

void judge_sweep(Experiment& sweep) {
  const std::span<Arm> arms = std::span(sweep.arms).subspan(1);
  for (Arm& arm : arms) {
    arm.fitness = arm.success.value < 1 ? Fitness::unreliable : Fitness::sensible;
  }
  mark_worse(arms, Fitness::slow, slow_factor, least_delay_ms,
             [](const Arm& arm) { return arm.median_ms; });
  mark_worse(arms, Fitness::costly, costly_factor, 0,
             [](const Arm& arm) { return arm.cost_per_success.value_or(0); });
  std::vector<std::string> unreliable;
  for (const Arm& arm : arms) {
    if (arm.fitness != Fitness::sensible) {
      sweep.breaks.push_back(break_at(arm));
    }
    if (arm.fitness == Fitness::unreliable) {
      unreliable.push_back(arm.name);
    }
  }
  const std::span<Arm> run = longest_sensible_run(arms);
  if (run.empty()) {
    sweep.finding = "No value is sensible.";
  } else {
    sweep.range = {run.front().name, run.back().name};
    sweep.finding = run.size() == 1
                        ? "Sensible at " + run.front().name + "."
                        : "Sensible from " + run.front().name + " to " + run.back().name + ".";
  }
  sweep.finding += unreliable.empty() ? " The task failed at no value."
                                      : " The task fails at " + join(unreliable, ", ") + ".";
  sweep.status = Standing::measured;
}

}  // namespace provost::evaluation
