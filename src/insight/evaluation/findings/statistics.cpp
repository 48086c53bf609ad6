#include "insight/evaluation/findings/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <boost/math/distributions/students_t.hpp>

namespace provost::evaluation {
namespace {

constexpr double upper_quantile = 0.975;
constexpr double normal_quantile = 1.959963984540054;

}  // namespace

Estimate proportion(std::uint64_t hits, std::uint64_t samples) {
  const auto count = static_cast<double>(samples);
  const double share = static_cast<double>(hits) / count;
  const double weight = normal_quantile * normal_quantile / count;
  const double centre = (share + (weight / 2)) / (1 + weight);
  const double reach =
      std::sqrt((weight * share * (1 - share)) + (weight * weight / 4)) / (1 + weight);
  return {share, hits == 0 ? 0 : centre - reach, hits == samples ? 1 : centre + reach, samples};
}

Estimate difference_of_proportions(const Estimate& first, const Estimate& second) {
  const double value = second.value - first.value;
  return {value,
          value - std::hypot(second.value - second.low.value(), first.high.value() - first.value),
          value + std::hypot(second.high.value() - second.value, first.value - first.low.value()),
          std::min(first.samples, second.samples)};
}

Estimate mean_of(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  Estimate mean{.value = std::reduce(values.begin(), values.end()) / count,
                .samples = values.size()};
  if (values.size() > 1) {
    double squares = 0;
    for (const double value : values) {
      squares += (value - mean.value) * (value - mean.value);
    }
    const double reach = quantile(boost::math::students_t(count - 1), upper_quantile) *
                         std::sqrt(squares / (count - 1) / count);
    mean.low = mean.value - reach;
    mean.high = mean.value + reach;
  }
  return mean;
}

Estimate paired_difference(std::span<const double> first, std::span<const double> second) {
  std::vector<double> differences(first.size());
  std::ranges::transform(second, first, differences.begin(), std::minus());
  return mean_of(differences);
}

double percentile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const double rank = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(rank);
  return std::lerp(values.at(below), values.at(std::min(below + 1, values.size() - 1)),
                   rank - static_cast<double>(below));
}

}  // namespace provost::evaluation
