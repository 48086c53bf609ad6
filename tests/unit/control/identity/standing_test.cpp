#include "control/identity/standing.h"

#include <gmock/gmock.h>

#include "support/scratch_control.h"

namespace provost {
namespace {

class StandingTest : public testing::Test {
 protected:
  ScratchControl control_;

  TokenRecord create(std::optional<Duration> ttl = {}, Time at = now()) const {
    TokenRecord token;
    control_.write([&](Transaction& transaction) {
      token = Tokens::create(transaction, Identity::owner(), {"shop", "ci", Role::agent, ttl}, at)
                  .record;
    });
    return token;
  }

  std::string rule_against(const Identity& identity) const {
    const Transaction within = control_->database.begin();
    return control_->standing.object_to(identity).value_or(Prohibition()).rule_id;
  }

  void change(const auto& work) const {
    Transaction transaction = control_->database.begin();
    work(transaction);
    control_->standing.commit(transaction);
  }
};

TEST_F(StandingTest, AStoredIdentityFallsWithAnAncestor) {
  const TokenRecord parent = create();
  Identity child;
  change([&](Transaction& transaction) {
    child = Tokens::delegate(transaction, parent.holder, {"child"}, now()).record.holder;
  });
  EXPECT_EQ(rule_against(child), "");
  change([&](Transaction& transaction) { Tokens::revoke(transaction, parent, now()); });
  EXPECT_EQ(rule_against(child), "builtin.token-revoked");
  EXPECT_EQ(rule_against(create().holder), "");
}

TEST_F(StandingTest, ExpiryBarsNewActsButWithdrawsNothing) {
  const Identity expired = create(std::chrono::minutes(1), now() - std::chrono::hours(1)).holder;
  EXPECT_EQ(rule_against(expired), "builtin.token-expired");
  EXPECT_FALSE(control_->standing.find_withdrawal(expired));
}

TEST_F(StandingTest, AStopBarsOnlyTheTenantsAgents) {
  EXPECT_EQ(rule_against({"shop", "ci"}), "");
  change([](Transaction& transaction) { Standing::save(transaction, {"shop", now()}); });
  EXPECT_EQ(rule_against({"shop", "ci"}), "builtin.tenant-stopped");
  EXPECT_EQ(rule_against({"shop", "lead", Role::approver}), "");
  EXPECT_EQ(rule_against({"bank", "ci"}), "");
}

}  // namespace
}  // namespace provost
