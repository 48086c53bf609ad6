#include "insight/metrics/cost.h"

#include <gmock/gmock.h>

#include "insight/metrics/counting.h"

namespace provost::metrics {
namespace {

EnvironmentRecord used_for_an_hour(const std::string& provider) {
  EnvironmentRecord record{.state = EnvironmentState::destroyed};
  record.spec.provider = provider;
  record.ready_at = record.created_at;
  record.destroyed_at = record.created_at + std::chrono::hours(1);
  return record;
}

TEST(Cost, ACheapProviderThatOftenFailsRanksWorse) {
  const PriceList prices{.providers = {{"cheap", {0, 1, 0, 0, 0}}, {"dear", {0, 3, 0, 0, 0}}}};
  Figures figures;
  for (int run = 0; run < 10; ++run) {
    for (const char* provider : {"cheap", "dear"}) {
      figures.add(use_of(used_for_an_hour(provider), {}));
    }
  }
  figures.add(figure::verified_runs, "cheap", 2);
  figures.add(figure::verified_runs, "dear", 10);
  const CostReport cost = cost_in(figures, prices);
  ASSERT_EQ(cost.providers.size(), 2);
  EXPECT_EQ(cost.providers[0].provider, "dear");
  EXPECT_EQ(cost.providers[0].per_verified_run, 3);
  EXPECT_EQ(cost.providers[1].per_verified_run, 5);
  EXPECT_EQ(cost.total, 40);
}

TEST(Cost, BrowsersAndDevicesCostByTheHour) {
  EnvironmentRecord record = used_for_an_hour("local");
  record.spec.kind = EnvironmentKind::browser;
  record.spec.devices = {"gpu", "gpu"};
  const CostParts parts = cost_in(use_of(record, {}), {}).parts;
  EXPECT_DOUBLE_EQ(parts.browser, 0.02);
  EXPECT_DOUBLE_EQ(parts.gpu, 4);
}

TEST(Histogram, KeepsTwoDigitsAndRanksByTheNearest) {
  Figures figures;
  EXPECT_EQ(figures.percentile(figure::time_to_ready, 95), std::nullopt);
  for (int milliseconds = 1; milliseconds <= 19; ++milliseconds) {
    figures.add_sample(figure::time_to_ready, Duration(milliseconds));
  }
  figures.add_sample(figure::time_to_ready, Duration(1201));
  EXPECT_EQ(figures.percentile(figure::time_to_ready, 50), 10);
  EXPECT_EQ(figures.percentile(figure::time_to_ready, 95), 19);
  EXPECT_EQ(figures.percentile(figure::time_to_ready, 96), 1300);
  EXPECT_EQ(Figures::parse(figures.stored()), figures);
}

}  // namespace
}  // namespace provost::metrics
