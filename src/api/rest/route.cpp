#include "api/rest/route.h"

#include <algorithm>
#include <optional>

#include "base/http/problem.h"
#include "base/text.h"

namespace provost::rest {
namespace {

// The id, which is empty for a path without one. Nothing if the path is another.
std::optional<std::string> match_path(std::string_view pattern,
                                      const std::vector<std::string>& segments) {
  std::string id;
  for (const std::string& segment : segments) {
    if (pattern.empty()) {
      return std::nullopt;
    }
    const std::string_view expected = pattern.substr(1, pattern.find('/', 1) - 1);
    pattern.remove_prefix(1 + expected.size());
    if (expected == "{id}" && !segment.empty()) {
      id = segment;
    } else if (expected != segment) {
      return std::nullopt;
    }
  }
  return pattern.empty() ? std::optional(id) : std::nullopt;
}

}  // namespace

RouteMatch match_route(const std::vector<Route>& routes, std::string_view method,
                       const std::vector<std::string>& segments) {
  // As in OpenAPI, a path that a route spells out is not an id for another.
  const bool is_spelled_out = std::ranges::any_of(
      routes, [&](const Route& route) { return match_path(route.path, segments) == ""; });
  std::vector<std::string> other_methods;
  for (const Route& route : routes) {
    std::optional<std::string> id = match_path(route.path, segments);
    if (!id || (is_spelled_out && !id->empty())) {
      continue;
    }
    if (route.method == (method == "HEAD" ? "GET" : method)) {
      return {&route, std::move(*id)};
    }
    other_methods.emplace_back(route.method);
  }
  const std::string path = abbreviate(printable("/" + join(segments, "/")), 200);
  if (other_methods.empty()) {
    throw http::Problem(404, "there is no route " + path);
  }
  throw http::Problem(
      405, path + " takes " + join(other_methods, " or ") + ", not " + abbreviate(method, 20))
      .with_field("Allow", join(other_methods, ", "));
}

bool is_public(const std::vector<Route>& routes, const std::vector<std::string>& segments) {
  return std::ranges::any_of(routes, [&](const Route& route) {
    return route.access == Access::anybody && match_path(route.path, segments);
  });
}

}  // namespace provost::rest
