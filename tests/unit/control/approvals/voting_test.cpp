#include "control/approvals/voting.h"

#include <gmock/gmock.h>

namespace provost {
namespace {

using testing::HasSubstr;

Identity approver(const std::string& user, const std::vector<std::string>& groups = {}) {
  return {.tenant = "default", .user = user, .role = Role::approver, .groups = groups};
}

Vote yes_of(const Identity& voter) {
  return {.voter = voter, .approves = true};
}

std::string objection(const Identity& voter,
                      const std::vector<ApprovalNeed>& needs = {ApprovalNeed()},
                      const Identity& caller = {.user = "lead", .agent = "buyer"}) {
  Approval approval{.caller = caller};
  approval.decision.approvals = needs;
  return object_to_voter(approval, voter).value_or("none");
}

TEST(Voting, AnAgentHasNoSayWhateverElseItIs) {
  Identity voter = approver("boss", {"ops"});
  voter.signed_in = true;
  for (const Role role : {Role::approver, Role::admin, Role::owner}) {
    voter.role = role;
    EXPECT_EQ(objection(voter), "none");
    EXPECT_TRUE(are_met({ApprovalNeed()}, {yes_of(voter)}));
  }
  voter.role = Role::agent;
  EXPECT_THAT(objection(voter), HasSubstr("an agent never decides"));
  EXPECT_FALSE(are_met({ApprovalNeed()}, {yes_of(voter)}));
}

TEST(Voting, NobodyButTheOwnerDecidesOnWhatTheyOrTheirAgentAskedFor) {
  Identity voter = approver("lead");
  EXPECT_THAT(objection(voter), HasSubstr("on behalf of lead"));
  voter.role = Role::admin;
  EXPECT_THAT(objection(voter), HasSubstr("on behalf of lead"));
  EXPECT_EQ(objection(Identity::owner(), {ApprovalNeed()}, Identity::owner()), "none");
}

TEST(Voting, AVoterMustFitOneOfTheNeeds) {
  const std::vector<ApprovalNeed> needs{{.group = "ops", .count = 2}, {.group = "legal"}};
  EXPECT_EQ(objection(approver("boss", {"sales", "legal"}), needs), "none");
  for (const Identity& outsider : {approver("boss", {"sales"}), Identity::owner()}) {
    EXPECT_EQ(objection(outsider, needs),
              "it needs 2 approvers of the group ops and 1 approver of the group legal");
  }
}

TEST(Voting, OnlyAPersonWhoSignedInMeetsANeedForOne) {
  const std::vector<ApprovalNeed> needs{{.signed_in = true}};
  Identity voter = approver("boss");
  for (const Identity& unconfirmed : {voter, Identity::owner()}) {
    EXPECT_THAT(objection(unconfirmed, needs), HasSubstr("`provost login`"));
    EXPECT_FALSE(are_met(needs, {yes_of(unconfirmed)}));
  }
  voter.signed_in = true;
  EXPECT_EQ(objection(voter, needs), "none");
  EXPECT_TRUE(are_met(needs, {yes_of(voter)}));
}

TEST(Voting, CountsThePeopleWhoSaidYesAndNotTheirTokens) {
  const std::vector<ApprovalNeed> needs{{.count = 2}};
  Identity as_admin = approver("first");
  as_admin.role = Role::admin;
  std::vector<Vote> votes{
      yes_of(approver("first")), yes_of(as_admin), {.voter = approver("second")}};
  EXPECT_FALSE(are_met(needs, votes));
  votes.push_back(yes_of(approver("third")));
  EXPECT_TRUE(are_met(needs, votes));
}

TEST(Voting, EveryNeedMustBeMetAndOnePersonMayMeetSeveral) {
  const std::vector<ApprovalNeed> needs{{.group = "ops"}, {.group = "legal"}};
  const Vote ops = yes_of(approver("first", {"ops"}));
  EXPECT_FALSE(are_met(needs, {ops, yes_of(approver("second", {"ops"}))}));
  EXPECT_TRUE(are_met(needs, {ops, yes_of(approver("second", {"legal"}))}));
  EXPECT_TRUE(are_met(needs, {yes_of(approver("first", {"ops", "legal"}))}));
}

}  // namespace
}  // namespace provost
