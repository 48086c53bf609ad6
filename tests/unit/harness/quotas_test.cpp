#include "harness/quotas.h"

#include <algorithm>
#include <future>

#include <gmock/gmock.h>

#include "base/document.h"
#include "support/error_from.h"

namespace provost {
namespace {

class QuotasTest : public testing::Test {
 protected:
  using Held = std::shared_ptr<QuotaPlace>;

  void configure(const std::string& text) {
    const Document document = yaml_document(text, "config.yaml");
    settings_ = std::make_shared<const QuotaSettings>(QuotaSettings::read(Node(document)));
  }

  // `who` is TENANT/USER, with any agents behind it.
  Held admit(const std::string& who, const Demand& demand = {}) {
    const std::size_t user = who.find('/');
    const std::size_t agent = std::min(who.find('/', user + 1), who.size());
    return quotas_.admit({who.substr(0, user), who.substr(user + 1, agent - user - 1), Role::agent,
                          who.substr(std::min(agent + 1, who.size()))},
                         demand);
  }

  // The quota that refuses it, or "".
  std::string refusal_of(const std::string& who, const Demand& demand = {}) {
    try {
      held_.push_back(admit(who, demand));
    } catch (const OverQuota& refusal) {
      retry_after_ = refusal.retry_after();
      return refusal.quota();
    }
    return "";
  }

  // With one place in all, the order in which these get it. The first has it at once.
  std::vector<std::string> order_of(const std::vector<std::string>& arrivals) {
    std::vector<std::pair<std::string, Held>> places;
    places.reserve(arrivals.size());
    for (const std::string& who : arrivals) {
      places.emplace_back(who, admit(who));
    }
    std::vector<std::string> order;
    const auto runs = [](const auto& one) { return one.second->is_granted(); };
    while (std::ranges::count_if(places, runs) == 1) {
      const auto running = std::ranges::find_if(places, runs);
      order.push_back(running->first);
      places.erase(running);
    }
    return order;
  }

  static Demand sandbox(std::uint64_t memory_mb, double cpu = 1) {
    return {.footprint = Footprint::of(memory_mb, cpu)};
  }

  std::shared_ptr<const QuotaSettings> settings_ = std::make_shared<const QuotaSettings>();
  LivingHoldings stored_;
  Instant time_;
  std::optional<std::chrono::seconds> retry_after_;
  Quotas quotas_{{.settings = [this] { return settings_; },
                  .reload = [] {},
                  .update_holdings = [this](LivingHoldings& holdings) { holdings = stored_; },
                  .clock = [this] { return time_; }},
                 1024};
  std::vector<Held> held_;
};

TEST_F(QuotasTest, PlacesGoRoundTenantsThenAgentsThenSubAgents) {
  configure("quota: {total_operations: 1}");
  EXPECT_THAT(order_of({"a/x", "a/x", "a/x", "a/y", "b/z", "b/z"}),
              testing::ElementsAre("a/x", "b/z", "a/y", "b/z", "a/x", "a/x"));
  EXPECT_THAT(order_of({"c/x/p", "c/x/p", "c/x/q", "c/x", "c/y"}),
              testing::ElementsAre("c/x/p", "c/y", "c/x/q", "c/x", "c/x/p"));
}

TEST_F(QuotasTest, AFreePlaceGoesToTheTenantThatHasFewest) {
  configure("quota: {total_operations: 3}");
  held_ = {admit("slow/x"), admit("slow/x")};
  Held quick = admit("quick/x");
  const Held third = admit("slow/x");
  const Held next = admit("quick/x");
  quick.reset();
  EXPECT_TRUE(next->is_granted());
  EXPECT_FALSE(third->is_granted());
}

TEST_F(QuotasTest, SubAgentsCountAgainstEachParentAndTheTenant) {
  configure(R"(
quota: {per_agent: {operations: 3}}
tenants: {shop: {quota: {operations: 4, agents: {ci/planner: {operations: 2}}}}}
)");
  const auto runs = [&](const std::string& who) {
    return held_.emplace_back(admit(who))->is_granted();
  };
  EXPECT_TRUE(runs("shop/ci/planner/buyer"));
  EXPECT_TRUE(runs("shop/ci/planner"));
  EXPECT_FALSE(runs("shop/ci/planner/seller"));
  EXPECT_TRUE(runs("shop/ci/plannerless"));
  EXPECT_FALSE(runs("shop/ci"));
  EXPECT_TRUE(runs("shop/nightly"));
  EXPECT_FALSE(runs("shop/nightly"));
  EXPECT_TRUE(runs("bank/ci"));
}

TEST_F(QuotasTest, FloodsLeaveRoomInTheQueue) {
  configure("quota: {total_operations: 2}");
  for (const std::string tenant : {"a", "b", "c"}) {
    const std::size_t room = 1024 - held_.size();
    while (refusal_of(tenant + "/x").empty()) {
    }
    EXPECT_THAT(1024 - held_.size(), testing::AnyOf(room / 2, (room + 1) / 2, (room / 2) - 1));
  }
  EXPECT_EQ(refusal_of("a/x"), "queued");
  EXPECT_EQ(refusal_of("d/x"), "");
}

TEST_F(QuotasTest, TheRateIsOverASlidingMinuteAndRefusalsAreFree) {
  configure("quota: {operations_per_minute: 2}");
  EXPECT_EQ(refusal_of("a/x"), "");
  time_ += std::chrono::seconds(20);
  EXPECT_EQ(refusal_of("a/y"), "");
  EXPECT_EQ(refusal_of("a/x"), "operations_per_minute");
  EXPECT_EQ(retry_after_, std::chrono::seconds(40));
  EXPECT_EQ(refusal_of("a/x", {QuotaStanding::nested}), "operations_per_minute");
  EXPECT_EQ(refusal_of("a/x", {QuotaStanding::upkeep}), "");
  time_ += std::chrono::seconds(40);
  EXPECT_EQ(refusal_of("a/x"), "");
  EXPECT_EQ(refusal_of("a/x"), "operations_per_minute");
  EXPECT_EQ(refusal_of("a/x", {QuotaStanding::sequel}), "");
}

TEST_F(QuotasTest, OnlyANewcomerIsRefusedForAFullQueue) {
  configure("quota: {operations: 1, queued: 0}");
  EXPECT_EQ(refusal_of("a/x"), "");
  EXPECT_EQ(refusal_of("a/x"), "queued");
  EXPECT_FALSE(admit("a/x", {QuotaStanding::accepted})->is_granted());
  EXPECT_TRUE(admit("a/x", {QuotaStanding::running})->is_granted());
  EXPECT_EQ(admit("a/x", {QuotaStanding::nested}), nullptr);
}

TEST_F(QuotasTest, WhatWasAcceptedEarlierDoesNotCountTowardsTheRateAgain) {
  configure("quota: {operations_per_minute: 1}");
  EXPECT_EQ(refusal_of("a/x", {QuotaStanding::accepted}), "");
  EXPECT_EQ(refusal_of("a/x"), "");
  EXPECT_EQ(refusal_of("a/x"), "operations_per_minute");
}

TEST_F(QuotasTest, ASequelsOwnSandboxTakesRoomAtOnceOrIsRefused) {
  configure("quota: {operations: 1, memory: 1G}");
  const Demand sequel{QuotaStanding::sequel, Footprint::of(512, 1)};
  const Held task = admit("a/x", sandbox(512));
  Held step = admit("a/x", sequel);
  EXPECT_TRUE(step->is_granted());
  EXPECT_EQ(refusal_of("a/x", sequel), "memory");
  step.reset();
  EXPECT_EQ(refusal_of("a/x", sequel), "");
}

TEST_F(QuotasTest, SmallSandboxesDoNotOvertakeALargeOneButOthersDo) {
  configure("quota: {memory: 1G, cpu: 2.5}");
  Held first = admit("a/x", sandbox(512));
  Held large = admit("a/x", sandbox(1024));
  const Held small = admit("a/x", sandbox(128));
  EXPECT_FALSE(small->is_granted());
  EXPECT_TRUE(admit("a/x")->is_granted());
  EXPECT_TRUE(admit("b/x", sandbox(128))->is_granted());
  first.reset();
  EXPECT_TRUE(large->is_granted());
  large.reset();
  EXPECT_TRUE(admit("a/x", sandbox(128, 1.5))->is_granted());
  EXPECT_FALSE(admit("a/x", sandbox(128, 1.6))->is_granted());
  EXPECT_EQ(refusal_of("a/x", sandbox(128, 2.6)), "cpu");
  EXPECT_EQ(refusal_of("a/x", sandbox(1025)), "memory");
  EXPECT_EQ(retry_after_, std::nullopt);
}

TEST_F(QuotasTest, AnEnvironmentCountsOnceFromItsAdmissionToItsEnd) {
  configure("quota: {per_agent: {environments: 2}}");
  Held creation = admit("a/x/sub", {.new_environment = "env_1"});
  stored_["env_1"] = {"a", "agent:x/sub"};
  Held failing = admit("a/x", {.new_environment = "env_2"});
  EXPECT_EQ(refusal_of("a/x", {.new_environment = "env_3"}), "environments");
  creation.reset();
  failing.reset();
  EXPECT_EQ(refusal_of("a/x", {.new_environment = "env_4"}), "");
  EXPECT_EQ(refusal_of("a/x", {.new_environment = "env_5"}), "environments");
  stored_.clear();
  EXPECT_EQ(refusal_of("a/x", {.new_environment = "env_6"}), "");
}

TEST_F(QuotasTest, AWaitEndsWithAPlaceACancelOrALoweredQuota) {
  configure("quota: {operations: 1}");
  Held holder = admit("a/x");
  const Held next = admit("a/x");
  const Held last = admit("a/x", sandbox(512));
  Interrupts interrupts;
  auto waited = std::async(std::launch::async, [&] { return next->wait(interrupts); });
  holder.reset();
  EXPECT_TRUE(waited.get());

  Interrupts cancelled;
  waited = std::async(std::launch::async, [&] { return last->wait(cancelled); });
  cancelled.cancel();
  EXPECT_FALSE(waited.get());

  configure("quota: {operations: 1, memory: 256M}");
  EXPECT_THAT(error_from([&] { last->wait(interrupts); }, ErrorKind::unavailable),
              testing::HasSubstr("the quota `memory` of the tenant a"));
}

TEST_F(QuotasTest, AccountsThatHoldSomethingOutlastIdleOnes) {
  configure("quota: {operations: 1, queued: 0}");
  const Held holder = admit("a/x");
  for (int index = 0; index < 2000; ++index) {
    EXPECT_TRUE(admit("b/x/" + std::to_string(index))->is_granted());
  }
  EXPECT_EQ(refusal_of("a/y"), "queued");
}

}  // namespace
}  // namespace provost
