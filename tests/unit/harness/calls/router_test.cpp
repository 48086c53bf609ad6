#include "harness/calls/router.h"

#include <gmock/gmock.h>

#include "support/seeded_property.h"

namespace provost {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;

// The router asks only whether a route has a request, so any will do for every channel.
CapabilityRoute route_by(ChannelKind channel, const std::string& name = "") {
  return {.name = name.empty() ? std::string(name_of(channel)) : name,
          .channel = channel,
          .request = HttpCall()};
}

class Router : public testing::Test {
 protected:
  RoutePlan plan() const {
    const auto obstacle = [&](const CapabilityRoute& route) {
      return route.name == obstructed_ ? std::optional<std::string>("no secret") : std::nullopt;
    };
    return plan_routes(capability_, caller_, records_, obstacle, at_);
  }

  std::string winner() const { return plan().routing.selected_route; }
  std::string reason(std::size_t index) const {
    return plan().routing.candidates.at(index).rejected_reason.value_or("(none)");
  }

  void declare_twins() {
    routes_ = {route_by(ChannelKind::http, "first"), route_by(ChannelKind::http, "second")};
    records_.clear();
  }

  Capability capability_;
  std::vector<CapabilityRoute>& routes_ = capability_.routes;
  Identity caller_{.tenant = "shop", .user = "bot", .groups = {"night", "ops"}};
  RouteRecords records_;
  std::string obstructed_;
  Time at_ = now();
};

TEST_F(Router, WalksDownTheDefaultOrderAsChannelsAreRemoved) {
  using enum ChannelKind;
  for (const ChannelKind channel : {human, desktop, visual, browser, shell, ssh, mcp, http}) {
    routes_.push_back(route_by(channel));
  }
  std::vector<std::string> chosen;
  for (; !routes_.empty(); routes_.pop_back()) {
    chosen.push_back(plan().routing.selected_channel);
  }
  EXPECT_THAT(chosen,
              ElementsAre("http", "mcp", "ssh", "shell", "browser", "visual", "desktop", "human"));
}

TEST_F(Router, RanksSqlWithHttpAndThenGoesByTheDeclaredOrder) {
  routes_ = {route_by(ChannelKind::sql), route_by(ChannelKind::http)};
  EXPECT_EQ(winner(), "sql");
  EXPECT_EQ(reason(1), "it scores the same as sql, which is declared first");
  std::swap(routes_[0], routes_[1]);
  EXPECT_EQ(winner(), "http");
}

TEST_F(Router, EachFactorAloneFlipsAChoice) {
  const std::vector<std::pair<std::string, std::function<void()>>> handicaps{
      {"success", [&] { records_["first"] = {.failure_rate = 0.1, .updated_at = at_}; }},
      {"determinism", [&] { routes_[0].traits.determinism = 0.5; }},
      {"auditability", [&] { routes_[0].traits.auditability = 0.5; }},
      {"security", [&] { routes_[0].traits.security = 0.5; }},
      {"latency", [&] { routes_[0].latency = 2s; }},
      {"cost", [&] { routes_[0].traits.cost = 1; }}};
  for (const auto& [factor, impose] : handicaps) {
    declare_twins();
    EXPECT_EQ(winner(), "first");
    impose();
    EXPECT_EQ(winner(), "second") << factor;
    EXPECT_THAT(reason(0), EndsWith("furthest behind in " + factor));
  }
}

TEST_F(Router, TheLatencyThatWasSeenReplacesTheDeclaredOne) {
  declare_twins();
  routes_[0].latency = 1ms;
  EXPECT_EQ(winner(), "first");
  records_["first"] = {.latency_ms = 5000, .updated_at = at_};
  EXPECT_EQ(winner(), "second");
}

TEST_F(Router, AnUnreliableApiLosesToAStableBrowserUntilItsFailuresHaveFaded) {
  routes_ = {route_by(ChannelKind::http), route_by(ChannelKind::browser)};
  records_["http"] = {.failure_rate = 0.05, .updated_at = at_};
  EXPECT_EQ(winner(), "http");
  records_["http"].failure_rate = 0.6;
  EXPECT_EQ(winner(), "browser");
  at_ += 1h;
  EXPECT_EQ(winner(), "http");
}

TEST_F(Router, APersonComesLastWhateverTheScores) {
  routes_ = {route_by(ChannelKind::human), route_by(ChannelKind::desktop)};
  records_["desktop"] = {.failure_rate = 1, .updated_at = at_};
  const RoutePlan chosen = plan();
  EXPECT_GT(chosen.routing.candidates[0].score, chosen.routing.candidates[1].score);
  EXPECT_THAT(chosen.routes, ElementsAre(&routes_[1], &routes_[0]));
  EXPECT_EQ(reason(0), "a person is the last resort");
}

TEST_F(Router, EveryListOfAccessMustHaveTheCaller) {
  routes_ = {route_by(ChannelKind::http), route_by(ChannelKind::shell)};
  const RouteAccess open{{"bank", "shop"}, {"bot"}, {"board", "ops"}, {Role::agent}};
  routes_[0].access = open;
  EXPECT_EQ(winner(), "http");
  std::vector<RouteAccess> shut(4, open);
  shut[0].tenant = {"bank"};
  shut[1].user = {"lead"};
  shut[2].group = {"board"};
  shut[3].role = {Role::admin};
  for (const RouteAccess& access : shut) {
    routes_[0].access = access;
    EXPECT_THAT(plan().routes, ElementsAre(&routes_[1]));
    EXPECT_EQ(reason(0), "it is not open to agent:bot of the tenant shop");
  }
}

TEST_F(Router, WithNoEligibleRouteItIsAPersonsTurn) {
  routes_ = {route_by(ChannelKind::http), {.name = "click", .channel = ChannelKind::browser}};
  EXPECT_EQ(winner(), "http");
  obstructed_ = "http";
  EXPECT_THAT(plan().routes, IsEmpty());
  EXPECT_EQ(plan().routing.selected_channel, "human");
  EXPECT_EQ(reason(0), "no secret");
  EXPECT_THAT(reason(1), HasSubstr("it has no `request`"));
}

TEST_F(Router, FallingBackMovesTheReasonToTheRouteThatWasTried) {
  routes_ = {route_by(ChannelKind::http), route_by(ChannelKind::ssh), route_by(ChannelKind::shell)};
  Routing routing = plan().routing;
  fall_back(routing, routes_[1], "connection refused");
  EXPECT_EQ(routing.selected_channel, "ssh");
  EXPECT_EQ(routing.candidates[0].rejected_reason,
            "it was tried first, without effect: connection refused");
  EXPECT_EQ(routing.candidates[1].rejected_reason, std::nullopt);
  EXPECT_EQ(routing.candidates[2].rejected_reason, reason(2));
}

TEST_F(Router, AForbiddenRouteIsNeverPlannedAndEveryLoserHasAReason) {
  expect_for_seeded_cases([&] {
    const auto share = [] { return *rc::gen::inRange(0, 101) / 100.0; };
    routes_.clear();
    for (int left = *rc::gen::inRange(1, 9); left > 0; --left) {
      CapabilityRoute& route = routes_.emplace_back(
          route_by(static_cast<ChannelKind>(*rc::gen::inRange(0, 9)), std::to_string(left)));
      route.traits = {share(), share(), share(), share()};
      route.access.user = {*rc::gen::arbitrary<bool>() ? "bot" : "lead"};
      records_[route.name] = {.failure_rate = share(), .updated_at = at_};
    }
    const RoutePlan chosen = plan();
    RC_ASSERT(chosen.routing.candidates.size() == routes_.size());
    for (std::size_t index = 0; index < routes_.size(); ++index) {
      const Candidate& candidate = chosen.routing.candidates[index];
      const bool is_open = routes_[index].access.user[0] == "bot";
      const bool has_won = candidate.route == chosen.routing.selected_route;
      RC_ASSERT(std::ranges::count(chosen.routes, &routes_[index]) == (is_open ? 1 : 0));
      RC_ASSERT(candidate.score.has_value() == is_open);
      RC_ASSERT(is_open || !has_won);
      RC_ASSERT(candidate.rejected_reason.value_or("").empty() == has_won);
    }
  });
}

}  // namespace
}  // namespace provost
