#include "insight/rollout/statistics.h"

#include <algorithm>
#include <cmath>

namespace provost::rollout {
namespace {

constexpr double deviations_for_one_percent = 2.326;
constexpr double chance_of_more_failures = 0.001;
constexpr std::uint64_t fewest_finished = 5;

double log_of_choices(std::uint64_t all, std::uint64_t chosen) {
  double sum = 0;
  for (std::uint64_t index = 1; index <= chosen; ++index) {
    sum += std::log(static_cast<double>(all - chosen + index) / static_cast<double>(index));
  }
  return sum;
}

double failing_share(const RolloutTally& tally) {
  return static_cast<double>(tally.failed) / static_cast<double>(tally.finished);
}

}  // namespace

std::optional<double> median(Samples samples) {
  if (samples.empty()) {
    return std::nullopt;
  }
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

bool has_risen(const Samples& before, const Samples& after, const Tolerance& tolerance) {
  if (before.empty() || after.empty() ||
      !tolerance.is_exceeded(median(before).value_or(0), median(after).value_or(0))) {
    return false;
  }
  double higher = 0;
  for (const double later : after) {
    for (const double earlier : before) {
      higher += (later > earlier ? 0.5 : 0) + (later >= earlier ? 0.5 : 0);
    }
  }
  const auto pairs = static_cast<double>(before.size() * after.size());
  const double deviation =
      std::sqrt(pairs * static_cast<double>(before.size() + after.size() + 1) / 12);
  return (higher - (pairs / 2) - 0.5) / deviation > deviations_for_one_percent;
}

bool fails_more_often(const RolloutTallies& tallies, double points) {
  const auto& [baseline, candidate] = tallies;
  if (std::min(baseline.finished, candidate.finished) < fewest_finished ||
      (failing_share(candidate) - failing_share(baseline)) * 100 <= points) {
    return false;
  }
  const std::uint64_t failed = baseline.failed + candidate.failed;
  const double all = log_of_choices(baseline.finished + candidate.finished, failed);
  double chance = 0;
  for (std::uint64_t own = candidate.failed; own <= std::min(failed, candidate.finished); ++own) {
    chance += std::exp(log_of_choices(candidate.finished, own) +
                       log_of_choices(baseline.finished, failed - own) - all);
  }
  return chance < chance_of_more_failures;
}

}  // namespace provost::rollout
