#include "api/openapi/document.h"

#include <algorithm>
#include <utility>

#include "api/openapi/loose_shapes.h"
#include "api/openapi/request_rules.h"
#include "api/rest/query_keys.h"
#include "base/http/problem.h"
#include "base/text.h"
#include "base/version.h"

namespace provost::openapi {
namespace {

constexpr std::string_view introduction =
    "Provost runs an AI agent's actions safely and proves what they did.\n\n"
    "The owner uses the Unix socket without a token. `x-provost-roles` lists who may use a route. "
    "Another tenant's id answers as if it did not exist.\n\n"
    "In a request, an unknown key is an error and null is as good as absence. A reply has all its "
    "keys, and a later version may add more. Text that is not UTF-8 travels in a twin field, as "
    "`argv_base64` does for `argv`; the twin overrides the field. Durations are in milliseconds.";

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

json::object describe_content(const Content& content, Schemas& schemas, Direction direction) {
  return {{"schema", schemas.of(content.shape, direction)}};
}

json::object describe_header(std::string_view description, std::string_view type = "string") {
  return {{"description", description}, {"schema", plain_schema(type)}};
}

json::array describe_parameters(const rest::Route& route, Schemas& schemas) {
  json::array parameters;
  const auto add = [&](std::string_view name, std::string_view place, std::string_view description,
                       json::object schema) {
    json::object parameter{{"name", name}, {"in", place}, {"description", description}};
    if (place == "path" || name == "path") {
      parameter["required"] = true;
    }
    // `?wait` is `?wait=true`.
    if (schema == plain_schema("boolean")) {
      parameter["allowEmptyValue"] = true;
    }
    parameter["schema"] = std::move(schema);
    parameters.emplace_back(std::move(parameter));
  };
  if (route.path.find("{id}") != std::string_view::npos) {
    add("id", "path", "Its id or name", {{"type", "string"}, {"minLength", 1}});
  }
  for (const std::string_view key : route.query_keys) {
    add(key, "query", rest::query_key(key).meaning, query_schema(schemas, route.path, key));
  }
  if (route.path.ends_with("/events")) {
    add("Last-Event-ID", "header", "The id of the event to go on after",
        {{"type", "string"}, {"pattern", "^([0-9]+:[0-9]+)?$"}});
  }
  return parameters;
}

json::object describe_links(const RouteFacts& facts, const std::vector<RouteFacts>& all) {
  json::object links;
  for (const Link& link : route_links()) {
    for (const RouteFacts& next : all) {
      // Not every operation has these.
      const bool may_lack = next.name == "get_manifest" || next.name == "list_packages";
      if (link.from == facts.name && next.path.starts_with(link.path) && !may_lack) {
        const json::object parameters{{"id", "$response.body#/" + std::string(link.field)}};
        links[next.name] = {{"operationId", next.name}, {"parameters", parameters}};
      }
    }
  }
  return links;
}

json::object describe_successes(const RouteFacts& facts, const std::vector<RouteFacts>& all,
                                Schemas& schemas) {
  json::object replies;
  const auto reply_with = [&](int status) -> json::object& {
    const json::object blank{{"description", http::reason_phrase(status)}};
    return replies.emplace(std::to_string(status), blank).first->value().get_object();
  };
  const auto add = [&](int status, const Content& content) {
    json::value& by_type = reply_with(status).emplace("content", json::object()).first->value();
    by_type.get_object()[content.media_type] = describe_content(content, schemas, Direction::reply);
  };
  for (const Content& content : facts.replies) {
    // An event stream begins before the outcome is known.
    add(content.media_type == event_stream_type ? 200 : facts.status, content);
  }
  if (facts.not_yet) {
    add(202, *facts.not_yet);
    reply_with(202)["description"] = "Accepted, and not yet finished";
  }
  json::object& usual = reply_with(facts.status);
  if (json::object links = describe_links(facts, all); !links.empty()) {
    usual["links"] = std::move(links);
  }
  if (facts.name == "get_artifact_content") {
    usual["headers"].emplace_object()["Content-Disposition"] = describe_header("A file name");
  } else if (facts.name == "read_file" || facts.name == "act_on_files") {
    usual["headers"].emplace_object()["Provost-Operation-Id"] =
        describe_header("The operation, unless the reply is its observation");
  }
  return replies;
}

json::object describe_problems(Schemas& schemas) {
  json::object content;
  content[http::problem_type] =
      describe_content({http::problem_type, shape_of<Problem>}, schemas, Direction::reply);
  json::object problems;
  const auto add = [&](std::string_view name, std::string_view description) -> json::object& {
    return (problems[name] = {{"description", description}, {"content", content}}).get_object();
  };
  json::object challenge = describe_header("`Bearer`");
  challenge["required"] = true;
  add("Unauthenticated", "No good token")["headers"].emplace_object()["WWW-Authenticate"] =
      challenge;
  add("OverQuota", "A quota is used up")["headers"].emplace_object()["Retry-After"] =
      describe_header("Seconds, where waiting helps", "integer");
  add("Refused",
      "400: bad input. 403: not allowed. 404: no such object. 409: an id in use, or the wrong "
      "state. 413: too large. 422: this version or host cannot do it");
  add("Failed",
      "500: a fault. 503: the daemon is stopping or full, or something that the request needs "
      "does not answer. Worth trying again");
  return problems;
}

json::object describe_route(const rest::Route& route, const RouteFacts& facts,
                            const std::vector<RouteFacts>& all, Schemas& schemas) {
  json::object operation{{"operationId", facts.name}, {"summary", facts.summary}};
  operation["tags"].emplace_array().emplace_back(facts.tag);
  if (facts.callers == Callers::anybody) {
    operation["security"].emplace_array();
  }
  operation["x-provost-roles"] = roles_of(facts.callers);
  operation["parameters"] = describe_parameters(route, schemas);
  if (facts.request) {
    json::object content;
    content[facts.request->media_type] =
        describe_content(*facts.request, schemas, Direction::request);
    operation["requestBody"] = {{"required", !facts.request->is_optional}, {"content", content}};
  }
  json::object replies = describe_successes(facts, all, schemas);
  const auto add_problem = [&](std::string_view status, const std::string& name) {
    replies[status].emplace_object()["$ref"] = "#/components/responses/" + name;
  };
  if (facts.callers != Callers::anybody) {
    add_problem("401", "Unauthenticated");
  }
  if (facts.callers == Callers::proposers) {
    add_problem("429", "OverQuota");
  }
  add_problem("4XX", "Refused");
  add_problem("5XX", "Failed");
  operation["responses"] = std::move(replies);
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
  Schemas schemas(request_rules());
  for (const RouteFacts& known : facts) {
    if (known.request) {
      schemas.of(known.request->shape, Direction::request);
    }
  }
  json::object paths;
  for (const rest::Route& route : routes) {
    json::value& path = paths.emplace(route.path, json::object()).first->value();
    path.get_object()[lower_case(route.method)] =
        describe_route(route, facts_for(route, facts), facts, schemas);
  }
  json::object components{{"responses", describe_problems(schemas)}};
  components["schemas"] = schemas.take_all();
  components["securitySchemes"].emplace_object()["token"] = {
      {"type", "http"}, {"scheme", "bearer"}, {"description", "From `provost token create`"}};
  json::object document{{"openapi", "3.1.0"}};
  document["info"] = {{"title", "Provost"}, {"version", version()}, {"description", introduction}};
  document["servers"].emplace_array().emplace_back(json::object{{"url", "/"}});
  document["security"].emplace_array().emplace_back(json::object{{"token", json::array()}});
  document["paths"] = std::move(paths);
  document["components"] = std::move(components);
  return json::serialize(document) + "\n";
}

}  // namespace provost::openapi
