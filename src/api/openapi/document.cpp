#include "api/openapi/document.h"

#include <algorithm>
#include <utility>

#include "api/openapi/loose_shapes.h"
#include "base/http/problem.h"
#include "base/text.h"
#include "base/version.h"

namespace provost::openapi {
namespace {

constexpr std::string_view introduction =
    "Provost runs an AI agent's actions safely and proves what they did.\n\n"
    "The owner uses the Unix socket without a token. `x-provost-roles` lists who may use a route. "
    "Another tenant's id answers as if it did not exist.\n\n"
    "Unknown keys in a request are errors, and a later version may add keys to a reply. Text that "
    "is not UTF-8 travels in a twin field, as `argv_base64` does for `argv`. Durations are in "
    "milliseconds.";

json::array roles_of(Callers callers) {
  json::array roles;
  const bool has_all = callers == Callers::anybody || callers == Callers::any_role;
  if (has_all || callers == Callers::proposers) {
    roles.emplace_back("agent");
  }
  if (has_all || callers == Callers::approvers) {
    roles.emplace_back("approver");
  }
  if (callers != Callers::owner) {
    roles.emplace_back("admin");
  }
  roles.emplace_back("owner");
  return roles;
}

json::object describe_contents(const std::vector<Content>& contents, Schemas& schemas) {
  json::object by_type;
  for (const Content& content : contents) {
    json::object& described = by_type[content.media_type].emplace_object();
    if (content.shape != nullptr) {
      described["schema"] = content.shape(schemas);
    }
  }
  return by_type;
}

json::array describe_parameters(const rest::Route& route) {
  json::array parameters;
  if (route.path.find("{id}") != std::string_view::npos) {
    parameters.emplace_back(json::object{
        {"name", "id"}, {"in", "path"}, {"required", true}, {"schema", plain_schema("string")}});
  }
  for (const std::string_view key : route.query_keys) {
    parameters.emplace_back(
        json::object{{"name", key}, {"in", "query"}, {"schema", query_schema(key)}});
  }
  return parameters;
}

json::object describe_replies(const rest::Route& route, const RouteFacts& facts, Schemas& schemas) {
  json::object reply{{"description", http::reason_phrase(facts.status)}};
  if (!facts.replies.empty()) {
    reply["content"] = describe_contents(facts.replies, schemas);
  }
  json::object replies{{std::to_string(facts.status), reply}};
  if (facts.not_yet || std::ranges::count(route.query_keys, "detach") > 0) {
    const std::vector<Content> contents =
        facts.not_yet ? std::vector{*facts.not_yet} : facts.replies;
    replies["202"] = {{"description", "Accepted, and not yet finished"},
                      {"content", describe_contents(contents, schemas)}};
  }
  replies["default"] = {
      {"description", "An RFC 9457 problem"},
      {"content", describe_contents({{http::problem_type, shape_of<Problem>}}, schemas)}};
  return replies;
}

json::object describe_route(const rest::Route& route, const RouteFacts& facts, Schemas& schemas) {
  json::object operation{{"operationId", facts.name}, {"summary", facts.summary}};
  if (facts.callers == Callers::anybody) {
    operation["security"].emplace_array();
  }
  operation["x-provost-roles"] = roles_of(facts.callers);
  operation["parameters"] = describe_parameters(route);
  if (facts.request) {
    operation["requestBody"] = {{"required", !facts.request->is_optional},
                                {"content", describe_contents({*facts.request}, schemas)}};
  }
  operation["responses"] = describe_replies(route, facts, schemas);
  return operation;
}

std::string title_of(const auto& route) {
  return std::string(route.method).append(" ").append(route.path);
}

const RouteFacts& facts_for(const rest::Route& route, const std::vector<RouteFacts>& all) {
  const auto found = std::ranges::find(all, title_of(route), title_of<RouteFacts>);
  if (found == all.end()) {
    throw Error(title_of(route) + " is missing from route_facts()");
  }
  if ((found->callers == Callers::anybody) != (route.access == rest::Access::anybody)) {
    throw Error(title_of(route) + " and its facts disagree on whether it needs a token");
  }
  return *found;
}

}  // namespace

std::string format_document(const std::vector<rest::Route>& routes,
                            const std::vector<RouteFacts>& facts) {
  for (const RouteFacts& known : facts) {
    if (std::ranges::count(routes, title_of(known), title_of<rest::Route>) == 0) {
      throw Error("route_facts() names " + title_of(known) + ", which is no route");
    }
  }
  Schemas schemas;
  json::object paths;
  for (const rest::Route& route : routes) {
    json::value& path = paths.emplace(route.path, json::object()).first->value();
    path.get_object()[lower_case(route.method)] =
        describe_route(route, facts_for(route, facts), schemas);
  }
  json::object components{{"schemas", schemas.take_all()}};
  components["securitySchemes"].emplace_object()["token"] = {{"type", "http"},
                                                             {"scheme", "bearer"}};
  json::object document{{"openapi", "3.1.0"}};
  document["info"] = {{"title", "Provost"}, {"version", version()}, {"description", introduction}};
  document["security"].emplace_array().emplace_back(json::object{{"token", json::array()}});
  document["paths"] = std::move(paths);
  document["components"] = std::move(components);
  return json::serialize(document) + "\n";
}

}  // namespace provost::openapi
