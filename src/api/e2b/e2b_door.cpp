#include "api/e2b/e2b_door.h"

#include <algorithm>

#include "base/elsewhere.h"
#include "base/http/url.h"
#include "base/log.h"
#include "base/numbers.h"
#include "harness/e2b/parts.h"
#include "harness/e2b/sandboxes.h"
#include "harness/replicas/whereabouts.h"

namespace provost::e2b {
namespace {

std::string_view path_of(const http::Head& head) {
  return std::string_view(head.target).substr(0, head.target.find('?'));
}

std::string_view first_segment(std::string_view path) {
  return path.substr(0, path.find('/', 1));
}

// The ids of the path. Nothing if the route is another.
std::optional<std::vector<std::string>> match(const Route& route, const http::Head& head,
                                              const std::vector<std::string>& segments) {
  if (route.method != head.method || first_segment(route.path) != first_segment(path_of(head))) {
    return std::nullopt;
  }
  const std::vector<std::string> pattern = split(route.path, '/');
  const auto fits = [](const std::string& expected, const std::string& segment) {
    return expected == "{}" || expected == segment;
  };
  if (!std::ranges::equal(pattern, segments, fits)) {
    return std::nullopt;
  }
  std::vector<std::string> ids;
  for (std::size_t index = 0; index < pattern.size(); ++index) {
    if (pattern[index] == "{}") {
      ids.push_back(segments[index]);
    }
  }
  return ids;
}

rest::Query any_query(const http::Fields& members) {
  std::vector<std::string_view> keys;
  for (const http::Field& member : members) {
    keys.emplace_back(member.name);
  }
  return {members, keys};
}

void send_failure(http::Exchange& exchange, const http::Problem& problem) {
  const std::string code = problem.member("code");
  const std::optional<int> number = parse_number<int>(code);
  json::object body{{"code", code}, {"message", to_utf8(problem.member("message"))}};
  if (number) {
    body["code"] = *number;
  }
  exchange.reply(problem.status(), http::json_type, json::serialize(body), problem.fields());
}

// Before any of the body is read, since the request can then no longer be passed on.
void require_served_here(const Route& route, const Call& call) {
  Services& services = call.backend.parts.services;
  if (!services.replicas.is_shared()) {
    return;
  }
  if (!call.sandbox_id.empty()) {
    call.backend.sandboxes.book().find(call.sandbox_id, &call.caller);
  } else if (route.path.starts_with("/volumecontent")) {
    require_no_volumes_elsewhere(services, call.caller.tenant);
  } else if (route.path.find("/templates") != std::string_view::npos ||
             route.path.starts_with("/secrets")) {
    // Changes to those take turns, and builds are followed, in one daemon's memory.
    require_here(services.placements.claim({PlacedKind::e2b_catalog, call.caller.tenant}),
                 "the tenant's list of templates and secrets");
  }
}

void serve_route(const Route& route, Call& call) {
  try {
    // A body can be made to take long, and the token may have been revoked meanwhile.
    if (call.head().has_body && !route.streams_body) {
      route.identify({call.backend, call.head(), call.ids, call.query});
    }
    require_served_here(route, call);
    route.handle(call);
  } catch (const http::ConnectionLost&) {
    throw;
  } catch (const Elsewhere&) {
    throw;
  } catch (const std::exception& error) {
    if (call.exchange.has_replied()) {
      throw;
    }
    const http::Problem problem = route.explain(error);
    if (problem.status() == 500) {
      log_line(printable(std::string(path_of(call.head())) + " failed: " + error.what()));
    }
    send_failure(call.exchange, problem);
  }
}

}  // namespace

http::Problem as_api_error(const std::exception& error) {
  http::Problem problem = dynamic_cast<const Away*>(&error) != nullptr
                              ? http::Problem(502, error.what())
                              : http::Problem::from(error);
  const std::string code = std::to_string(problem.status());
  return std::move(problem).with_member("code", code).with_member("message", error.what());
}

E2bDoor::E2bDoor(Backend backend) : backend_(backend) {
  for (const std::vector<Route>& group : {
           process_routes(),
           filesystem_routes(),
           transfer_routes(),
           interpreter_routes(),
           build_routes(),
           sandbox_routes(),
           secret_routes(),
           snapshot_routes(),
           template_routes(),
           volume_routes(),
       }) {
    routes_.insert(routes_.end(), group.begin(), group.end());
  }
}

bool E2bDoor::claims(const http::Head& head) const {
  return std::ranges::any_of(routes_, [first = first_segment(path_of(head))](const Route& route) {
    return first_segment(route.path) == first;
  });
}

bool E2bDoor::streams_body(const http::Head& head) const {
  return std::ranges::any_of(routes_, [&](const Route& route) {
    return route.streams_body && match(route, head, split(path_of(head), '/'));
  });
}

http::Handler E2bDoor::admit(const http::Request& request) {
  const http::Head& head = request.head;
  const http::Target target = http::parse_target(head.target);
  for (const Route& route : routes_) {
    std::optional<std::vector<std::string>> ids = match(route, head, target.segments);
    if (!ids) {
      continue;
    }
    try {
      rest::Query query = any_query(target.query);
      Caller caller = route.identify({backend_, head, *ids, query});
      return [this, &route, caller = std::move(caller), ids = std::move(*ids),
              query = std::move(query)](http::Exchange& exchange) {
        Call call{backend_, exchange, caller.identity, caller.sandbox_id, ids, query};
        serve_route(route, call);
      };
    } catch (const Elsewhere&) {
      throw;
    } catch (const std::exception& error) {
      throw route.explain(error);
    }
  }
  // The clients take a 404 for a sandbox that is gone.
  throw as_api_error(Error(ErrorKind::unsupported,
                           "Provost's E2B API does not support " +
                               in_backticks(head.method + " " + std::string(path_of(head)), 200)));
}

}  // namespace provost::e2b
