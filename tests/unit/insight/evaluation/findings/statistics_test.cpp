#include "insight/evaluation/findings/statistics.h"

#include <gtest/gtest.h>

namespace provost::evaluation {
namespace {

void expect_interval(const Estimate& estimate, double low, double high) {
  EXPECT_NEAR(estimate.low.value(), low, 1e-4);
  EXPECT_NEAR(estimate.high.value(), high, 1e-4);
}

TEST(Statistics, AProportionHasWilsonsInterval) {
  expect_interval(proportion(81, 263), 0.2553, 0.3662);
  expect_interval(proportion(0, 20), 0, 0.1611);
  expect_interval(proportion(5, 5), 0.5655, 1);
}

TEST(Statistics, ADifferenceOfProportionsHasNewcombesInterval) {
  const Estimate difference = difference_of_proportions(proportion(48, 80), proportion(56, 70));
  EXPECT_NEAR(difference.value, 0.2, 1e-9);
  expect_interval(difference, 0.0524, 0.3339);
  EXPECT_TRUE(difference.excludes_zero());
}

TEST(Statistics, AllAgainstNoneIsBeyondChanceOnlyWithEnoughSamples) {
  EXPECT_FALSE(difference_of_proportions(proportion(1, 1), proportion(0, 1)).excludes_zero());
  EXPECT_TRUE(difference_of_proportions(proportion(5, 5), proportion(0, 5)).excludes_zero());
}

TEST(Statistics, AMeanHasStudentsIntervalUnlessItIsOfOneSample) {
  expect_interval(mean_of(std::vector<double>{1, 2, 3, 4, 5}), 1.0368, 4.9632);
  const Estimate single = mean_of(std::vector<double>{7});
  EXPECT_EQ(single.value, 7);
  EXPECT_FALSE(single.low || single.high || single.excludes_zero());
}

TEST(Statistics, PairsShowASmallDifferenceBetweenTasksOfAnyLength) {
  const Estimate difference = paired_difference(std::vector<double>{10, 1000, 90'000},
                                                std::vector<double>{19, 1010, 90'011});
  expect_interval(difference, 7.5159, 12.4841);
}

TEST(Statistics, APercentileLiesBetweenRanks) {
  EXPECT_DOUBLE_EQ(percentile({4, 1, 3, 2}, 0.5), 2.5);
  EXPECT_DOUBLE_EQ(percentile({4, 1, 3, 2}, 1), 4);
  EXPECT_DOUBLE_EQ(percentile({9}, 0.95), 9);
}

}  // namespace
}  // namespace provost::evaluation
