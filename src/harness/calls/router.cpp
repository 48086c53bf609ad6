#include "harness/calls/router.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include <fmt/format.h>

namespace provost {
namespace {

struct ChannelHabits {
  double determinism = 0;
  double auditability = 0;
  double security = 0;
  double latency_ms = 0;
};

// By ChannelKind. With nothing declared or seen, the scores fall in that order.
constexpr std::array<ChannelHabits, names_of(ChannelKind{}).size()> channel_habits{{
    {0.95, 0.95, 0.9, 100},
    {0.95, 0.95, 0.9, 100},
    {0.85, 0.85, 0.8, 200},
    {0.75, 0.75, 0.7, 500},
    {0.7, 0.7, 0.7, 500},
    {0.55, 0.6, 0.6, 3'000},
    {0.4, 0.5, 0.6, 8'000},
    {0.3, 0.4, 0.5, 15'000},
    {0.2, 0.4, 0.5, 3'600'000},
}};

constexpr auto factor_names =
    names("success", "determinism", "auditability", "security", "latency", "cost");
// Each from 0 to 1, times its weight.
using Factors = std::array<double, factor_names.size()>;

Factors factors_of(const CapabilityRoute& route, const RouteRecord& record, Time at) {
  const ChannelHabits& usual = channel_habits.at(static_cast<std::size_t>(route.channel));
  const double latency_ms = record.latency_ms.value_or(
      route.latency ? static_cast<double>(route.latency->count()) : usual.latency_ms);
  return {0.5 * record.success_at(at),
          0.1 * route.traits.determinism.value_or(usual.determinism),
          0.1 * route.traits.auditability.value_or(usual.auditability),
          0.1 * route.traits.security.value_or(usual.security),
          0.1 / (1 + (latency_ms / 1000)),
          0.1 / (1 + route.traits.cost.value_or(0))};
}

struct Contender {
  const CapabilityRoute* route = nullptr;
  std::size_t index = 0;
  Factors factors{};
  double score = 0;
  bool is_healthy = false;
};

// One failure, just now, ends that.
constexpr double healthy_success = 0.8;

bool is_healthy_and_structured(const Contender& contender) {
  return contender.is_healthy && contender.route->channel <= ChannelKind::browser;
}

std::optional<std::string> object_to_caller(const CapabilityRoute& route, const Identity& caller) {
  if (std::holds_alternative<std::monostate>(route.request)) {
    return "it has no `request`";
  }
  return object_to_access(route.access, caller);
}

std::string why_it_lost(const Contender& loser, const Contender& winner) {
  if (loser.route->channel == ChannelKind::human) {
    return "a person is the last resort";
  }
  if (loser.route->channel == ChannelKind::desktop &&
      winner.route->channel < ChannelKind::desktop && loser.score >= winner.score) {
    return "a desktop is not used while a structured route is healthy";
  }
  if (loser.score >= winner.score) {
    return "it scores the same as " + winner.route->name + ", which is declared first";
  }
  Factors gaps{};
  std::ranges::transform(winner.factors, loser.factors, gaps.begin(), std::minus());
  return fmt::format("it scores {:.3f} against {:.3f} of {}, and is furthest behind in {}",
                     loser.score, winner.score, winner.route->name,
                     factor_names.at(std::ranges::max_element(gaps) - gaps.begin()));
}

}  // namespace

std::optional<std::string> object_to_access(const RouteAccess& access, const Identity& caller) {
  const auto admits = [](const auto& list, const auto& own) {
    return list.empty() || std::ranges::find(list, own) != list.end();
  };
  if (admits(access.tenant, caller.tenant) && admits(access.user, caller.user) &&
      admits(access.role, caller.role) &&
      (access.group.empty() ||
       std::ranges::find_first_of(access.group, caller.groups) != access.group.end())) {
    return std::nullopt;
  }
  return "it is not open to " + caller.subject() + " of the tenant " + caller.tenant;
}

RoutePlan plan_routes(const Capability& capability, const Identity& caller,
                      const RouteRecords& records, const RouteObstacle& obstacle, Time at) {
  RoutePlan plan;
  std::vector<Candidate>& candidates = plan.routing.candidates;
  std::vector<Contender> contenders;
  for (const CapabilityRoute& route : capability.routes) {
    Candidate candidate{route.name, std::string(name_of(route.channel))};
    candidate.rejected_reason = object_to_caller(route, caller);
    candidate.rejected_reason =
        candidate.rejected_reason ? candidate.rejected_reason : obstacle(route);
    if (!candidate.rejected_reason) {
      const auto record = records.find(route.name);
      Contender contender{
          &route, candidates.size(),
          factors_of(route, record == records.end() ? RouteRecord() : record->second, at)};
      contender.score = std::accumulate(contender.factors.begin(), contender.factors.end(), 0.0);
      contender.is_healthy =
          record == records.end() || record->second.success_at(at) >= healthy_success;
      candidate.score = std::round(contender.score * 1000) / 1000;
      contenders.push_back(contender);
    }
    candidates.push_back(std::move(candidate));
  }
  const bool has_structure = std::ranges::any_of(contenders, is_healthy_and_structured);
  std::ranges::stable_sort(contenders, {}, [&](const Contender& contender) {
    const ChannelKind channel = contender.route->channel;
    return std::tuple(channel == ChannelKind::human,
                      has_structure && channel == ChannelKind::desktop, -contender.score);
  });
  for (const Contender& contender : contenders) {
    if (!plan.routes.empty()) {
      candidates[contender.index].rejected_reason = why_it_lost(contender, contenders.front());
    }
    plan.routes.push_back(contender.route);
  }
  plan.routing.selected_route = plan.routes.empty() ? "" : plan.routes.front()->name;
  plan.routing.selected_channel =
      name_of(plan.routes.empty() ? ChannelKind::human : plan.routes.front()->channel);
  return plan;
}

void fall_back(Routing& routing, const CapabilityRoute& route, const std::string& problem) {
  for (Candidate& candidate : routing.candidates) {
    if (candidate.route == routing.selected_route) {
      candidate.rejected_reason = "it was tried first, without effect: " + problem;
    } else if (candidate.route == route.name) {
      candidate.rejected_reason.reset();
    }
  }
  routing.selected_route = route.name;
  routing.selected_channel = name_of(route.channel);
}

}  // namespace provost
