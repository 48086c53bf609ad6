#include "control/policy/delegation.h"

#include <gmock/gmock.h>

namespace provost {
namespace {

using ScopeWords = std::vector<std::string>;

std::string objection_to_call(DelegatedScope scope, CallAction call) {
  // A capability's definition brings its own hosts and secrets.
  const Resolution resolution{.environment = {.grants = {{.allow = {"shop.test"}}, {"SHOP_KEY"}}}};
  return prohibit_beyond_delegation({.tenant = "shop", .user = "ci", .scope = std::move(scope)},
                                    {.action = std::move(call)}, resolution)
      .value_or(Prohibition())
      .reason;
}

TEST(Delegation, ACallMustBeOfADelegatedCapability) {
  const DelegatedScope scope{ScopeWords{"orders.*"}, ScopeWords{"call"}, ScopeWords(),
                             ScopeWords()};
  EXPECT_EQ(objection_to_call(scope, {"orders.place"}), "");
  EXPECT_THAT(objection_to_call(scope, {"refunds.make"}), testing::HasSubstr("`refunds.make`"));
  EXPECT_NE(objection_to_call({.actions = ScopeWords{"exec"}}, {"orders.place"}), "");
  EXPECT_NE(objection_to_call({.capabilities = ScopeWords()}, {"orders.place"}), "");
}

TEST(Delegation, ARequestOfNoCapabilityIsOutsideEveryCapabilityScope) {
  const CallAction caught{.request = CaughtRequest{"POST", "https://shop.test/"}};
  EXPECT_EQ(objection_to_call({.actions = ScopeWords{"call"}}, caught), "");
  EXPECT_NE(objection_to_call({.capabilities = ScopeWords{"*"}}, caught), "");
}

TEST(Delegation, APatternIsWithinAnotherOnlyIfAllThatItMatchesIs) {
  const auto is_within = [](const char* inner, const char* outer) {
    return !find_excess({.capabilities = ScopeWords{inner}}, {.capabilities = ScopeWords{outer}});
  };
  EXPECT_TRUE(is_within("orders.*.read", "orders.*"));
  EXPECT_TRUE(is_within("a.*.read", "*.read"));
  EXPECT_FALSE(is_within("orders*", "orders.*"));
  EXPECT_FALSE(is_within("orders.*", "orders.*.read"));
  EXPECT_FALSE(is_within("orders.*", "orders.place"));
}

}  // namespace
}  // namespace provost
