#include "harness/observe.h"

#include <gmock/gmock.h>

#include "contract/json.h"
#include "harness/explain.h"

namespace provost {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

Operation ended(const Ending& ending, const std::string& output = "") {
  return {
      .operation_id = "op_1",
      .state = OperationState::completed,
      .decision = {.effect = Effect::allow, .rule_id = "default-allow"},
      .channel = "shell",
      .boundary = Boundary{.limits = {{"memory", "128 MiB", "cgroup"}, {"time", "1h", "timer"}}},
      .result = ExecutionResult{ending, {output, output.size()}}};
}

Operation judged(Verdict verdict, std::vector<CheckResult> checks, int exit_code = 0) {
  Operation operation = ended({.exit_code = exit_code});
  operation.verdict = verdict;
  operation.checks = std::move(checks);
  return operation;
}

Operation in_state(OperationState state) {
  return {.state = state, .reason = "the cause", .decision = {.rule_id = "no-push"}};
}

CheckResult failed_test() {
  return {"command", "npm test", CheckStatus::failed, "auth.test.js: token expired"};
}

TEST(Summary, NamesTheCause) {
  EXPECT_EQ(summarize(ended({.exit_code = 0}, "error\n")), "exit 0");
  EXPECT_EQ(summarize(ended({.exit_code = 2}, "a\nFAILED x\nb\n")), "exit 2: FAILED x");
  EXPECT_EQ(summarize(ended({.reason = EndReason::memory_limit})),
            "memory limit reached (128 MiB)");
  EXPECT_EQ(summarize(ended({.reason = EndReason::timeout})), "timeout after 1h");
  EXPECT_EQ(summarize(judged(Verdict::failed, {failed_test()})),
            "exit 0, but check `npm test` failed: auth.test.js: token expired");
  EXPECT_EQ(summarize(judged(Verdict::verified, {{.status = CheckStatus::passed}})),
            "exit 0, verified by 1 check");
  EXPECT_EQ(summarize(judged(Verdict::inconclusive, {{.name = "make", .detail = "no\nspace"}})),
            "exit 0, but check `make` is inconclusive: no space");
  EXPECT_EQ(summarize(in_state(OperationState::denied)), "denied by rule `no-push`: the cause");
  EXPECT_EQ(summarize(in_state(OperationState::not_executed)), "not executed: the cause");
}

TEST(Summary, NeverQuotesARestrictedDetail) {
  Operation operation = judged(Verdict::failed, {failed_test()});
  EXPECT_THAT(to_json_text(explain(operation, {})), HasSubstr("token expired"));
  operation.checks[0].restricted = true;
  EXPECT_EQ(summarize(operation), "exit 0, but check `npm test` failed");
  EXPECT_THAT(to_json_text(explain(operation, {})), Not(HasSubstr("token expired")));
}

TEST(Observe, CoversEveryState) {
  for (std::size_t index = 0; index < names_of(OperationState{}).size(); ++index) {
    const Operation operation = in_state(static_cast<OperationState>(index));
    EXPECT_EQ(observe(operation).state, operation.state);
    EXPECT_NE(observe(operation).summary, "");
    EXPECT_EQ(explain(operation, {}).stages.size(), 9U);
  }
}

TEST(Observe, LeavesASmallOperationWhole) {
  Operation operation = ended({.exit_code = 0}, "a\n\nb\r\nc");
  operation.changes.assign(100, {"src/a.c"});
  operation.artifacts = {{.kind = ArtifactKind::originals}, {.kind = ArtifactKind::patch}};
  operation.warnings = {"a warning"};
  operation.boundary->limits[0].enforced_by = "none";
  const Observation observation = observe(operation);
  EXPECT_EQ(observation.result->standard_output.text, "a\n\nb\r\nc");
  EXPECT_EQ(observation.changes.size(), 100U);
  EXPECT_EQ(observation.artifacts.size(), 1U);
  EXPECT_EQ(observation.omitted_artifacts, 0U);
  EXPECT_THAT(observation.host_warnings, ElementsAre(HasSubstr("memory limit of 128 MiB")));
  EXPECT_THAT(observation.warnings, ElementsAre(observation.host_warnings.at(0), "a warning"));
}

Operation flood(std::size_t count, const std::string& text) {
  Operation operation = ended({.exit_code = 1}, "head" + std::string(6000, text[0]) + "tail");
  operation.result->standard_error = operation.result->standard_output;
  operation.operation_id = operation.run_id = std::string(128, 'i');
  operation.reason = operation.decision.rule_id = text;
  operation.changes.assign(count, {text});
  operation.artifacts.assign(count, {.path = text});
  operation.artifacts.push_back({.kind = ArtifactKind::patch, .path = "patch.diff"});
  operation.warnings.assign(count, text);
  operation.checks.assign(std::min<std::size_t>(count, 80),
                          {.type = "command",
                           .name = text,
                           .status = CheckStatus::passed,
                           .detail = text,
                           .declared_by = text,
                           .artifact_ids = std::vector<std::string>(50, std::string(32, 'a'))});
  operation.checks.push_back(failed_test());
  return operation;
}

TEST(Observe, StaysSmallAndCountsWhatItLeavesOut) {
  for (const std::size_t count : {0, 3, 32, 500}) {
    for (const std::string& text : {std::string("x"), std::string(100, '"'),
                                    std::string(900, '\x01'), "\x01" + std::string(200, '\xFF')}) {
      const Observation observation = observe(flood(count, text));
      EXPECT_LE(to_json_text(observation).size(), largest_observation);
      EXPECT_EQ(observation.changes.size() + observation.omitted_changes, count);
      EXPECT_EQ(observation.artifacts.size() + observation.omitted_artifacts, count + 1);
      EXPECT_EQ(observation.artifacts.at(0).path, "patch.diff");
      EXPECT_THAT(observation.checks,
                  Contains(testing::Field(&CheckResult::status, CheckStatus::failed)));
      const OutputExcerpt& errors = observation.result->standard_error;
      EXPECT_THAT(errors.text, StartsWith("head"));
      EXPECT_THAT(errors.text, EndsWith("tail"));
      EXPECT_EQ(std::ranges::count(errors.text, text[0]) + errors.omitted_bytes, 6000U);
    }
  }
  EXPECT_THAT(observe(flood(500, "x")).warnings, Contains(HasSubstr("warnings did not fit")));
}

std::optional<Stage> stage_of(const Operation& operation,
                              const std::optional<EnvironmentRecord>& environment = {}) {
  const Explanation explanation = explain(operation, environment);
  EXPECT_TRUE(!explanation.failed_stage || !explanation.next_step.empty());
  return explanation.failed_stage;
}

TEST(Explain, PassesEveryStageOfAGoodOperation) {
  const Explanation explanation =
      explain(ended({.exit_code = 0}), EnvironmentRecord{.state = EnvironmentState::destroyed});
  EXPECT_EQ(explanation.failed_stage, std::nullopt);
  for (std::size_t index = 0; index < 9; ++index) {
    EXPECT_EQ(explanation.stages.at(index).stage, static_cast<Stage>(index));
    EXPECT_EQ(explanation.stages.at(index).status, StageStatus::ok);
  }
}

TEST(Explain, NamesTheFirstStageThatWentWrong) {
  EXPECT_EQ(stage_of(in_state(OperationState::denied)), Stage::request);
  EXPECT_EQ(stage_of(in_state(OperationState::running)), std::nullopt);
  EXPECT_EQ(stage_of(in_state(OperationState::unknown)), Stage::action);
  EXPECT_EQ(stage_of(ended({.exit_code = 7, .network_attempts = 1})), Stage::network);
  EXPECT_EQ(stage_of(judged(Verdict::failed, {failed_test()}, 1)), Stage::action);
  EXPECT_EQ(stage_of(judged(Verdict::failed, {failed_test()})), Stage::verification);
  EXPECT_EQ(stage_of(judged(Verdict::inconclusive, {})), Stage::verification);
  EXPECT_EQ(stage_of(judged(Verdict::verified, {{"exit_code", "", CheckStatus::passed}}, 3)),
            std::nullopt);
  const Operation good = ended({.exit_code = 0});
  EXPECT_EQ(stage_of(good, {{.state = EnvironmentState::quarantined, .problem = "full"}}),
            Stage::artifacts);
  EXPECT_EQ(stage_of(good, {{.state = EnvironmentState::stopped, .problem = "busy"}}),
            Stage::cleanup);
  EXPECT_THAT(explain(ended({.reason = EndReason::memory_limit}), {}).next_step,
              HasSubstr("--memory"));
}

TEST(Explain, TakesFailuresFromTheTrace) {
  Operation operation = in_state(OperationState::not_executed);
  operation.channel = "shell";
  EXPECT_EQ(stage_of(operation), Stage::readiness);
  operation.trace = {{.stage = Stage::identity, .failure = "the ticket has expired"}};
  const Explanation explanation = explain(operation, {});
  EXPECT_EQ(explanation.summary, "identity: the ticket has expired");
  EXPECT_EQ(explanation.stages.at(5).status, StageStatus::not_reached);
}

}  // namespace
}  // namespace provost
