// Estimates from small samples. Every interval is a two-sided 95% confidence interval.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace provost::evaluation {

struct Estimate {
  double value = 0;
  // Both are absent for the mean of a single sample.
  std::optional<double> low;
  std::optional<double> high;
  std::uint64_t samples = 0;

  bool excludes_zero() const { return low && high && (*low > 0 || *high < 0); }

  static void describe(auto& self, auto& field) {
    field("value", self.value);
    field("low", self.low);
    field("high", self.high);
    field("samples", self.samples);
  }
};

// Each of these needs at least one sample.

// Wilson's score interval, which stays sound at none and at all.
Estimate proportion(std::uint64_t hits, std::uint64_t samples);

// `second` less `first`, by Newcombe's method. Both come from proportion().
Estimate difference_of_proportions(const Estimate& first, const Estimate& second);

// Student's interval.
Estimate mean_of(std::span<const double> values);

// The mean of `second` less `first`, item by item. They are equally long.
Estimate paired_difference(std::span<const double> first, std::span<const double> second);

// Between the two nearest ranks. `fraction` is from 0 to 1.
double percentile(std::vector<double> values, double fraction);

}  // namespace provost::evaluation
