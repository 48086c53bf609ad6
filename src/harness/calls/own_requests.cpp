#include "harness/calls/own_requests.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.h"
#include "contract/path_pattern.h"
#include "execution/gateway/guarding.h"
#include "harness/calls/caught.h"

namespace provost {
namespace {

constexpr std::string_view route_excess_rule = "builtin.route-excess";

std::string path_of_url(const std::string& url) {
  const std::size_t start = std::min(url.find_first_of("/?", url.find("://") + 3), url.size());
  return url.substr(start, url.find('?') - start);
}

std::set<std::string> arguments_in(const HttpCall& request) {
  std::set<std::string> used;
  filled(ChannelRequest(request), Variables::for_trial([&](const std::string& name) {
           if (!is_reserved_variable(name)) {
             used.insert(name.substr(0, name.find('.')));
           }
         }));
  return used;
}

bool has_same_arguments(const HttpCall& described, const JsonText& sent, const JsonText& decided) {
  const json::value left = parse_json(sent.text, "the arguments");
  const json::value right = parse_json(decided.text, "the arguments");
  const auto member = [](const json::value& all, const std::string& name) {
    const json::value* value = all.as_object().if_contains(name);
    return value == nullptr ? "" : canonical_json(*value);
  };
  return std::ranges::all_of(arguments_in(described), [&](const std::string& name) {
    return member(left, name) == member(right, name);
  });
}

// Of a request that is not exactly the route's, only the path can be read.
bool has_all_in_same_path(const HttpCall& described, const std::string& url,
                          const Variables& variables) {
  const std::string place = described.url.substr(0, described.url.find('?'));
  const auto decoded = [](const std::string& segment) { return percent_decoded(segment); };
  return arguments_in(described) == arguments_in({.url = place}) &&
         std::ranges::equal(split(path_of_url(variables.fill_url(place)), '/'),
                            split(path_of_url(url), '/'), {}, decoded, decoded);
}

}  // namespace

// Returns why it may not be sent.
std::optional<std::string> OwnRequests::claim(const CallAction& action) {
  const Capability& capability = *call_.resolution.capability;
  const CaughtRequest& request = action.request.value();
  const auto is_decided_on = [&](const std::string& name) {
    const auto route = std::ranges::find(capability.routes, name, &CapabilityRoute::name);
    const auto* described =
        route == capability.routes.end() ? nullptr : std::get_if<HttpCall>(&route->request);
    return described != nullptr &&
           (request.is_exact
                ? has_same_arguments(*described, action.arguments, call_.resolution.arguments)
                : has_all_in_same_path(*described, request.url, variables_));
  };
  const std::string told = request.method + " " + printable(path_of_url(request.url));
  const bool is_the_calls = std::ranges::any_of(request.routes, is_decided_on);
  const std::scoped_lock lock(mutex_);
  std::string objection;
  if (!is_the_calls) {
    objection = told + (request.is_exact ? " is for other arguments than the call's"
                                         : " is not known to be for the call's arguments; an "
                                           "`only_held` route can describe what the page sends");
  } else if (std::exchange(has_let_one_pass_, true) && !capability.read_only) {
    objection = told + " would do again what an earlier request was sent for";
  } else {
    return std::nullopt;
  }
  refusal_ = refusal_.empty() ? objection : refusal_;
  return objection;
}

std::optional<CatchOutcome> OwnRequests::carry_out(const Catch& caught) {
  const bool is_described = !caught.action.capability.empty();
  if (is_described ? caught.action.capability != call_.resolution.capability->name
                   : !caught.is_to_own_server) {
    return std::nullopt;
  }
  if (const auto objection = is_described ? claim(caught.action) : std::nullopt) {
    return CatchOutcome{{403, "Provost did not send this request: " + *objection + "\n"},
                        {false, std::string(route_excess_rule), *objection}};
  }
  const HttpMessage message{caught.action.request->method, caught.url, caught.fields, caught.body};
  return outcome_for_page(
      call_.courier().pass_on(message, caught.network, call_.commission_for_sending()),
      call_.operation, call_.services);
}

std::string OwnRequests::refusal() const {
  const std::scoped_lock lock(mutex_);
  return refusal_;
}

bool OwnRequests::has_let_one_pass() const {
  const std::scoped_lock lock(mutex_);
  return has_let_one_pass_;
}

}  // namespace provost
