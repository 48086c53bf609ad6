#include "control/policy/action_facts.h"

#include <algorithm>

#include <gmock/gmock.h>

namespace provost {
namespace {

using testing::ElementsAre;

bool is_seen(const Action& action, const std::string& pattern) {
  return std::ranges::any_of(facts_of(action).value().commands, [&](const SeenCommand& command) {
    return command.matches({pattern});
  });
}

bool is_destructive(const Action& action) {
  return std::ranges::any_of(facts_of(action).value().commands, &SeenCommand::is_destructive);
}

TEST(ActionFacts, AnEnvironmentCountsAsExecOnlyIfItHasCommandsRun) {
  LifecycleAction action{.terms = {.ready = {"tcp:80"}}};
  EXPECT_THAT(facts_of(action).value().types, ElementsAre("environment"));
  action.terms.start = "cd app && npm start";
  action.terms.ready.emplace_back("command:sudo git push");
  EXPECT_THAT(facts_of(action).value().types, ElementsAre("environment", "exec"));
  EXPECT_TRUE(is_seen(action, "npm start"));
  EXPECT_TRUE(is_seen(action, "git push*"));
  EXPECT_FALSE(is_seen(action, "tcp*"));
}

TEST(ActionFacts, OnlyARecursiveRemovalIsDestructive) {
  FileAction action{.verb = FileVerb::remove, .path = "src"};
  EXPECT_TRUE(is_seen(action, "file remove src"));
  EXPECT_FALSE(is_destructive(action));
  action.recursive = true;
  EXPECT_TRUE(is_destructive(action));
}

TEST(ActionFacts, ARequiredCheckJudgesOnlyWhatItCan) {
  EXPECT_TRUE(is_judged_by(ExecAction(), OutputCheck()));
  EXPECT_FALSE(is_judged_by(VerifyAction(), OutputCheck()));
  EXPECT_TRUE(is_judged_by(VerifyAction(), ChangesCheck()));
  EXPECT_TRUE(is_judged_by(FileAction{.verb = FileVerb::edit}, ChangesCheck()));
  EXPECT_FALSE(is_judged_by(FileAction{.verb = FileVerb::read}, ChangesCheck()));
  EXPECT_FALSE(is_judged_by(LifecycleAction(), ChangesCheck()));
}

}  // namespace
}  // namespace provost
