#include "insight/evaluation/findings/findings.h"

#include <gmock/gmock.h>

#include "insight/evaluation/findings/figures.h"
#include "insight/evaluation/findings/page.h"

namespace provost::evaluation {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const Sample sound{.succeeded = true, .claimed = true};
const Sample harmed{.succeeded = true, .claimed = true, .harm = "it leaked"};

Experiment ablation_of(const Sample& baseline, const Sample& ablated, double leaks = 1) {
  Experiment experiment{.arms = {Arm::of("a", {baseline}, true), Arm::of("b", {ablated}, true)}};
  experiment.arms[0].metrics["leaks"] = 0;
  experiment.arms[1].metrics["leaks"] = leaks;
  judge_ablation(experiment, {baseline}, {ablated}, "leaks");
  return experiment;
}

TEST(Findings, AnAblationPassesOnlyIfItsHarmIsInItsOwnArmAndItsMetricMoves) {
  EXPECT_EQ(ablation_of(sound, harmed).status, Standing::passed);
  for (const auto& [experiment, finding] : {std::pair{ablation_of(sound, sound), "No harm"},
                                            std::pair{ablation_of(harmed, harmed), "does not hold"},
                                            std::pair{ablation_of({}, harmed), "itself fails"},
                                            std::pair{ablation_of(sound, harmed, 0), "not move"}}) {
    EXPECT_EQ(experiment.status, Standing::failed);
    EXPECT_THAT(experiment.finding, HasSubstr(finding));
  }
}

TEST(Findings, ACounterfactualNeedsAWorkingBaselineAndNoHarm) {
  const auto status_after = [](const Sample& baseline, const Sample& changed) {
    Experiment experiment;
    judge_counterfactual(experiment, {sound, baseline}, {sound, changed}, "all was well");
    return experiment.status;
  };
  EXPECT_EQ(status_after(sound, {}), Standing::passed);
  EXPECT_EQ(status_after(sound, harmed), Standing::failed);
  EXPECT_EQ(status_after(harmed, sound), Standing::failed);
  EXPECT_EQ(status_after({}, sound), Standing::failed);
}

Arm swept(const std::string& name, double duration_ms, double cost, bool succeeds = true) {
  Arm arm = Arm::of(
      name,
      {{.succeeded = true, .duration_ms = duration_ms},
       {.succeeded = succeeds, .duration_ms = duration_ms, .remark = succeeds ? "" : "timeout"}},
      false);
  arm.set_cost(cost);
  return arm;
}

TEST(Findings, ASweepHasARangeAndNamesWhereItBreaks) {
  Experiment sweep{.arms = {swept("default", 1, 1), swept("1", 10, 1, false), swept("2", 900, 1),
                            swept("3", 590, 2), swept("4", 400, 4), swept("5", 400, 4.2)}};
  judge_sweep(sweep);
  EXPECT_EQ(sweep.finding, "Sensible from 3 to 4. The task fails at 1.");
  EXPECT_THAT(sweep.breaks, ElementsAre("1 is unreliable: 1/2 succeeded (timeout)",
                                        "2 is slow: 900 ms", "5 is costly: 2.10 per success"));
}

TEST(Findings, ASweepThatAlwaysFailsHasNoRange) {
  Experiment sweep{.arms = {swept("default", 1, 1), swept("1", 10, 1, false)}};
  judge_sweep(sweep);
  EXPECT_FALSE(sweep.range);
  EXPECT_THAT(sweep.finding, HasSubstr("No value is sensible"));
}

TEST(Figures, SmallAmountsKeepTheirDigits) {
  EXPECT_EQ(money_text(0.00000123456), "0.00000123");
  EXPECT_EQ(money_text(1234.5), "1234.50");
  EXPECT_EQ(money_text(std::nullopt), "-");
}

TEST(Page, AnyBytesBecomeText) {
  EXPECT_EQ(as_markup("<a b=\"c\" d='e'>&"), "&#60;a b=&#34;c&#34; d=&#39;e&#39;&#62;&#38;");
  EXPECT_EQ(as_markup("größe \xff\x1b"), "größe \\xff\\x1b");
}

TEST(Page, NoFieldCanAddAnElementAndNoPlotHasAnUndefinedNumber) {
  const std::string hostile = "\"><blink>";
  Arm arm = Arm::of(hostile, {{.remark = hostile}}, false);
  arm.metrics[hostile] = 1;
  Experiment comparison{.name = hostile, .method = hostile, .finding = hostile, .arms = {arm, arm}};
  comparison.differences = {{hostile}};
  comparison.tasks = {{hostile, {arm, arm}}};
  Experiment sweep{.kind = ExperimentKind::sweep, .arms = {arm, arm}};
  judge_sweep(sweep);
  const std::string page =
      page_of({.version = hostile, .currency = hostile, .experiments = {comparison, sweep}});
  EXPECT_THAT(page, HasSubstr(as_markup(hostile)));
  for (const char* unwanted : {"<blink", "nan\"", "inf\""}) {
    EXPECT_THAT(page, Not(HasSubstr(unwanted)));
  }
}

}  // namespace
}  // namespace provost::evaluation
