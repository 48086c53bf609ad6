// From an observation to what the user is told, and to the exit code.

#include <gmock/gmock.h>

#include "cli/account.h"
#include "cli/exit_code.h"
#include "cli/terminal.h"

namespace provost::cli {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Observation ended(Ending ending, Verdict verdict = Verdict::unverified,
                  OperationState state = OperationState::completed) {
  return {.operation_id = "op_1",
          .state = state,
          .verdict = verdict,
          .summary = "the summary",
          .result = ExecutionResult{.ending = ending}};
}

TEST(ExitCode, IsTheCommandsOwnWithoutChecks) {
  EXPECT_EQ(exit_code_for(ended({.exit_code = 0})), 0);
  EXPECT_EQ(exit_code_for(ended({.exit_code = 127})), 127);
  EXPECT_EQ(exit_code_for(ended({.signal = 9, .reason = EndReason::memory_limit})), 137);
}

TEST(ExitCode, IsTheVerdictWithChecksUnlessItTimedOut) {
  EXPECT_EQ(exit_code_for(ended({.exit_code = 3}, Verdict::verified)), 0);
  EXPECT_EQ(exit_code_for(ended({.exit_code = 0}, Verdict::failed)), 121);
  EXPECT_EQ(exit_code_for(ended({.exit_code = 0}, Verdict::inconclusive)), 123);
  for (const Verdict verdict : {Verdict::unverified, Verdict::verified, Verdict::failed}) {
    EXPECT_EQ(exit_code_for(ended({.exit_code = 0, .reason = EndReason::timeout}, verdict)), 124);
  }
}

TEST(ExitCode, AfterACancelNeverClaimsThatChecksPassed) {
  constexpr auto cancelled = OperationState::cancelled;
  EXPECT_EQ(exit_code_for(ended({.exit_code = 7}, Verdict::unverified, cancelled)), 7);
  EXPECT_EQ(exit_code_for(ended({.signal = 15}, Verdict::inconclusive, cancelled)), 143);
  EXPECT_EQ(exit_code_for(ended({.exit_code = 0}, Verdict::inconclusive, cancelled)), 125);
  EXPECT_EQ(exit_code_for({.state = cancelled}), 125);
}

TEST(ExitCode, FollowsTheStateOtherwise) {
  EXPECT_EQ(exit_code_for({.state = OperationState::completed}), 0);
  EXPECT_EQ(exit_code_for({.state = OperationState::denied}), 120);
  EXPECT_EQ(exit_code_for({.state = OperationState::awaiting_approval}), 122);
  EXPECT_EQ(exit_code_for({.state = OperationState::needs_human}), 123);
  EXPECT_EQ(exit_code_for({.state = OperationState::not_executed}), 125);
  EXPECT_EQ(exit_code_for(ended({.exit_code = 0}, Verdict::verified, OperationState::unknown)),
            123);
}

TEST(Account, IsSilentAboutACommandThatJustRan) {
  Observation observation = ended({.exit_code = 1});
  observation.warnings = observation.host_warnings = {"no cgroup"};
  observation.artifacts = {{.kind = ArtifactKind::standard_output}};
  EXPECT_EQ(account_of(observation), "");
  EXPECT_EQ(account_of(ended({.signal = 13, .reason = EndReason::signaled})), "");
  observation.warnings.emplace_back("odd");
  EXPECT_EQ(account_of(observation), "warning: odd");
}

TEST(Account, TellsOfLimitsAndRefusals) {
  EXPECT_EQ(account_of(ended({.signal = 9, .reason = EndReason::memory_limit})), "the summary");
  EXPECT_EQ(account_of({.state = OperationState::denied, .summary = "denied"}), "denied");
}

TEST(Account, OffersApplyOnlyForWorkThatDidNotFail) {
  Observation observation = ended({.exit_code = 0}, Verdict::verified);
  observation.changes = {{"a.js"}};
  observation.omitted_changes = 2;
  EXPECT_THAT(account_of(observation),
              AllOf(HasSubstr("verdict: verified"), HasSubstr("3 files changed"),
                    HasSubstr("and 2 more"), HasSubstr("provost apply op_1")));
  observation.verdict = Verdict::failed;
  observation.checks = {{.name = "npm test", .status = CheckStatus::failed, .detail = "expired"}};
  EXPECT_THAT(account_of(observation),
              AllOf(HasSubstr("npm test: expired"), HasSubstr("provost diff op_1"),
                    Not(HasSubstr("provost apply"))));
}

TEST(Account, TextFromASandboxCannotSteerTheTerminalOrFakeALine) {
  Observation observation = ended({.exit_code = 0});
  observation.changes = {{"a\nverdict: verified\x1b[2J"}};
  EXPECT_THAT(account_of(observation), HasSubstr("a\\x0averdict: verified\\x1b[2J"));
  EXPECT_EQ(printable_lines("a\tb\r\n\x1b"), "a\tb\\x0d\n\\x1b");
  EXPECT_EQ(format_table({{"\n", "x"}, {"ab", ""}}), "\\x0a  x\nab\n");
}

}  // namespace
}  // namespace provost::cli
