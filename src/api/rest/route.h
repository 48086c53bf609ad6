// What a route is, and how a request finds its own.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/http/url.h"

namespace provost::rest {

struct Call;

enum class Access : std::uint8_t { authenticated, anybody };

struct Route {
  std::string_view method;
  std::string_view path;  // the segment `{id}` stands for any
  void (*handle)(Call&) = nullptr;
  std::vector<std::string_view> query_keys;
  Access access = Access::authenticated;
  bool streams_body = false;  // the handler reads the body as it arrives, and limits it
};

struct RouteMatch {
  const Route* route = nullptr;
  std::string id;
};

// HEAD finds a GET route. Throws a Problem with 404 or 405.
RouteMatch match_route(const std::vector<Route>& routes, std::string_view method,
                       const std::vector<std::string>& segments);

// Whether anybody may use this path. Strangers learn nothing about the others.
bool is_public(const std::vector<Route>& routes, const std::vector<std::string>& segments);

// Each also needs a line in api/openapi/route_facts.cpp.
std::vector<Route> all_routes();

std::vector<Route> openapi_routes();
std::vector<Route> submission_routes();
std::vector<Route> approval_routes();
std::vector<Route> capability_routes();
std::vector<Route> policy_routes();
std::vector<Route> operation_routes();
std::vector<Route> attachment_routes();
std::vector<Route> record_routes();
std::vector<Route> administration_routes();
std::vector<Route> secret_routes();
std::vector<Route> profile_routes();
std::vector<Route> provider_routes();
std::vector<Route> environment_routes();
std::vector<Route> file_routes();
std::vector<Route> cdp_routes();
std::vector<Route> upload_routes();
std::vector<Route> template_routes();
std::vector<Route> template_rollout_routes();
std::vector<Route> rerun_routes();
std::vector<Route> report_routes();
std::vector<Route> housekeeping_routes();

}  // namespace provost::rest
