#include "control/capabilities/definition.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "contract/json.h"
#include "contract/validation.h"
#include "control/capabilities/filling.h"
#include "control/capabilities/grading.h"
#include "control/capabilities/input_schema.h"
#include "control/capabilities/request_reader.h"
#include "control/capabilities/screen_requests.h"

namespace provost {
namespace {

constexpr Duration usual_request_timeout = std::chrono::seconds(30);
constexpr Duration longest_period = std::chrono::days(30);
constexpr std::size_t most_routes = 16;

// Which of Provost's own placeholders a text may use.
enum class Moment : std::uint8_t { naming, sending, afterwards };

Duration read_period(const Node& node) {
  Duration period;
  const std::string text = node.text();
  placing_errors(node, [&] { period = parse_duration(text); });
  if (period > longest_period) {
    node.refuse("expected a time up to " + format_duration(longest_period));
  }
  return period;
}

std::optional<Duration> find_period(const Node& node, std::string_view key) {
  const std::optional<Node> found = node.find(key);
  return found ? std::optional(read_period(*found)) : std::nullopt;
}

std::optional<std::string> find_pointer(const Node& node) {
  const std::optional<Node> found = node.find("resource_id");
  if (!found) {
    return std::nullopt;
  }
  std::string pointer = found->text();
  placing_errors(*found, [&] { validate_pointer(pointer); });
  return pointer;
}

// Nothing if the key is absent, or says `none`.
std::optional<Node> find_unless_none(const Node& node, std::string_view key) {
  std::optional<Node> found = node.find(key);
  return found && found->value() == "none" ? std::nullopt : found;
}

bool is_read_only_sql(const ChannelRequest& request) {
  const auto* sql = std::get_if<SqlCall>(&request);
  return sql != nullptr && sql->read_only.value_or(true);
}

bool has_page(const CapabilityRoute& route) {
  return std::holds_alternative<BrowserCall>(route.request);
}

class DefinitionReader {
 public:
  DefinitionReader(const std::string& name, const Node& node) : node_(node) {
    capability_.name = name;
  }

  Capability read() {
    placing_errors(node_, [&] { validate_name(capability_.name, "the capability"); });
    node_.allow_only(names("description", "risk", "sensitivity", "environment", "reversible",
                           "read_only", "input", "target", "business_key", "timeout", "routes",
                           "idempotency", "status", "state", "job", "checks", "compensation",
                           "unrecoverable"));
    capability_.digest = sha256(canonical_json(node_.typed_value()));
    read_nature();
    read_routes();
    read_recovery();
    read_job();
    read_checks();
    read_compensation();
    require_declarations();
    require_confirmation();
    return std::move(capability_);
  }

 private:
  // Fills with made-up values, so that a bad placeholder shows now and not in the middle of a call.
  void try_out(const Node& place, Moment moment,
               const std::function<void(const Variables&)>& fill) const {
    const auto require_known = [&](const std::string& name) {
      const std::string first = name.substr(0, name.find('.'));
      const bool is_supplied =
          first == "caller" ||
          (moment == Moment::sending && (first == "operation_id" || first == "compensates")) ||
          (moment == Moment::afterwards && is_reserved_variable(first));
      if (!is_supplied && std::ranges::count(arguments_, first) == 0) {
        refuse_input("{" + name + "} is " +
                     (is_reserved_variable(first)
                          ? "not known at this point"
                          : "no argument under `input`; {{" + name + "}} is that text itself"));
      }
    };
    placing_errors(place, [&] { fill(Variables::for_trial(require_known)); });
  }

  std::string read_name_pattern(std::string_view key) const {
    const std::optional<Node> found = node_.find(key);
    std::string pattern = found ? found->text() : "";
    try_out(found.value_or(node_), Moment::naming,
            [&](const Variables& values) { values.fill_text(pattern); });
    return pattern;
  }

  ChannelRequest read_lookup(const Node& node, Moment moment,
                             std::span<const std::string_view> other_keys = {}) const {
    ChannelRequest request = read_query(node, other_keys);
    if (std::holds_alternative<SqlCall>(request) && !is_read_only_sql(request)) {
      node.refuse("this query only reads, so it cannot have `read_only: false`");
    }
    try_out(node, moment, [&](const Variables& values) { filled(request, values); });
    return request;
  }

  JsonConditions read_conditions(const Node& node) const {
    auto conditions = from_node<JsonConditions>(node);
    if (conditions.empty()) {
      node.refuse("give at least one condition, as in {/count: 1}");
    }
    try_out(node, Moment::afterwards,
            [&](const Variables& values) { validate_conditions(filled(conditions, values)); });
    return conditions;
  }

  void read_nature() {
    codec::FieldReader field(node_);
    field("description", capability_.description);
    field("risk", capability_.risk, required);
    field("sensitivity", capability_.sensitivity);
    field("environment", capability_.environment);
    field("reversible", capability_.reversible);
    field("unrecoverable", capability_.unrecoverable);
    if (const std::optional<Node> input = node_.find("input")) {
      capability_.input = read_input_schema(*input);
    }
    arguments_ = argument_names(capability_.input);
    capability_.target = read_name_pattern("target");
    capability_.business_key = read_name_pattern("business_key");
    capability_.timeout = find_period(node_, "timeout").value_or(usual_request_timeout);
    placing_errors(node_, [&] { validate_timeout(capability_.timeout); });
  }

  static void read_statement_source(const Node& node, CapabilityRoute& route) {
    codec::FieldReader field(node);
    field("statement_argument", route.statement_argument);
    const auto* sql = std::get_if<SqlCall>(&route.request);
    if (!route.statement_argument.empty() &&
        (!is_read_only_sql(route.request) || !sql->statement.empty())) {
      node.refuse("`statement_argument` takes the place of the `statement` of read-only SQL");
    }
    if (sql != nullptr && route.statement_argument.empty() && trim(sql->statement).empty()) {
      node.refuse("give the request a `statement`, or the route a `statement_argument`");
    }
  }

  CapabilityRoute read_route(const Node& node) const {
    node.allow_only(names("name", "channel", "request", "statement_argument", "resource_id", "only",
                          "determinism", "auditability", "security", "cost", "latency",
                          "only_held"));
    CapabilityRoute route{.resource_id = find_pointer(node),
                          .latency = find_period(node, "latency")};
    codec::FieldReader field(node);
    field("channel", route.channel, required);
    route.name = name_of(route.channel);
    field("name", route.name);
    field("only", route.access);
    field("only_held", route.only_held);
    if (route.only_held && route.channel != ChannelKind::http) {
      node.refuse("`only_held` describes a request of a sandbox, so its channel must be `http`");
    }
    RouteTraits::describe(route.traits, field);
    const RouteTraits& traits = route.traits;
    for (const auto& trait : {traits.determinism, traits.auditability, traits.security}) {
      if (trait.value_or(0) < 0 || trait.value_or(0) > 1 || traits.cost.value_or(0) < 0) {
        node.refuse(
            "`determinism`, `auditability` and `security` are from 0 to 1, and `cost` from 0");
      }
    }
    // Such a route may be declared ahead of its steps, and is then never chosen.
    const bool has_screen =
        route.channel >= ChannelKind::browser && route.channel < ChannelKind::human;
    if (!has_screen || node.find("request")) {
      route.request = read_request(route.channel, node.at("request"));
    }
    if (is_on_screen(route.request) && route.resource_id) {
      node.refuse("steps have no reply to find an id in; give `status` the `resource_id`");
    }
    read_statement_source(node, route);
    try_out(node, Moment::sending, [&](const Variables& values) {
      validate_name(route.name, "the route");
      filled(route, values);
    });
    return route;
  }

  // Searches often come by POST. At high risk that is not believed: a repeat could be an effect.
  bool may_only_read(const std::string& method) const {
    return method != "PUT" && method != "PATCH" && method != "DELETE" &&
           (method != "POST" || capability_.risk != Risk::high);
  }

  void read_routes() {
    const Node list = node_.at("routes");
    std::vector<CapabilityRoute>& routes = capability_.routes;
    for (const Node& node : list.items()) {
      CapabilityRoute route = read_route(node);
      if (std::ranges::count(routes, route.name, &CapabilityRoute::name) > 0) {
        if (node.find("name")) {
          node.refuse("another route has the name " + in_backticks(route.name));
        }
        route.name += "-" + std::to_string(routes.size() + 1);
      }
      routes.push_back(std::move(route));
    }
    if (routes.empty() || routes.size() > most_routes) {
      list.refuse("a capability has from 1 to " + std::to_string(most_routes) + " routes");
    }
    capability_.read_only =
        std::ranges::all_of(routes, is_read_only_sql, &CapabilityRoute::request);
    const bool can_only_read = capability_.read_only;
    codec::FieldReader field(node_);
    field("read_only", capability_.read_only);
    for (const CapabilityRoute& route : routes) {
      if (const auto* web = std::get_if<HttpCall>(&route.request);
          web != nullptr && capability_.read_only && !may_only_read(web->method)) {
        list.refuse("the route " + route.name + " is a " + web->method +
                    ", so this capability cannot be `read_only`");
      }
      if (route.channel == ChannelKind::sql &&
          is_read_only_sql(route.request) != capability_.read_only) {
        list.refuse("the route " + route.name + " and the capability differ in `read_only`" +
                    (can_only_read || !capability_.read_only
                         ? "; SQL that writes needs `read_only: false` in its request"
                         : ""));
      }
    }
  }

  void read_recovery() {
    if (const std::optional<Node> node = find_unless_none(node_, "idempotency")) {
      node->allow_only(names("header", "ttl"));
      capability_.idempotency = {node->at("header").text(), read_period(node->at("ttl"))};
      placing_errors(*node, [&] { validate_header_name(capability_.idempotency->header); });
    }
    if (const std::optional<Node> node = find_unless_none(node_, "status")) {
      capability_.status = {
          read_lookup(*node, Moment::afterwards,
                      names("applied", "absent", "settle", "resource_id")),
          read_conditions(node->at("applied")),
          node->find("absent") ? read_conditions(node->at("absent")) : JsonConditions(),
          find_period(*node, "settle"),
          find_pointer(*node),
          canonical_json(node->typed_value()).find("{operation_id}") != std::string::npos};
    }
    if (const std::optional<Node> node = find_unless_none(node_, "state")) {
      capability_.state = read_lookup(*node, Moment::sending);
    } else if (capability_.status && !node_.find("state") &&
               (worst_grade(capability_) == Risk::high ||
                std::ranges::any_of(capability_.routes, is_on_screen, &CapabilityRoute::request))) {
      capability_.state = capability_.status->request;
      capability_.is_state_from_status = true;
    }
  }

  void read_job() {
    const std::optional<Node> node = node_.find("job");
    if (!node) {
      return;
    }
    RemoteJob job{read_lookup(*node, Moment::afterwards,
                              names("done", "failed", "cancel", "stopped", "timeout")),
                  read_conditions(node->at("done")),
                  node->find("failed") ? read_conditions(node->at("failed")) : JsonConditions(),
                  read_query(node->at("cancel")),
                  read_conditions(node->at("stopped")),
                  find_period(*node, "timeout").value_or(default_timeout)};
    try_out(*node, Moment::afterwards,
            [&](const Variables& values) { filled(job.cancel, values); });
    capability_.job = std::move(job);
  }

  void read_checks() {
    const std::optional<Node> list = node_.find("checks");
    for (const Node& node : list ? list->items() : std::vector<Node>()) {
      const Check& check = capability_.checks.emplace_back(from_node<Check>(node));
      if (needs_workspace(check)) {
        node.refuse(
            "a call has no workspace; its checks are http, sql, metric, output, exit_code and page "
            "without `serve`");
      }
      const bool is_page = std::holds_alternative<PageCheck>(check);
      if (is_page && std::ranges::none_of(capability_.routes, has_page)) {
        node.refuse("a page check needs a route with steps by `browser` or `visual`");
      }
      try_out(node, is_page ? Moment::sending : Moment::afterwards, [&](const Variables& values) {
        validate_count(capability_.checks.size(), 32, "checks");
        reach_of(filled(check, values));
      });
    }
  }

  void read_compensation() {
    const std::optional<Node> node = find_unless_none(node_, "compensation");
    if (!node) {
      return;
    }
    if (!node->value().is_object()) {
      if (node->text() == capability_.name) {
        node->refuse("the same call again undoes nothing; give it other `arguments`");
      }
      capability_.compensation = {node->text()};
      return;
    }
    node->allow_only(names("capability", "arguments"));
    Compensation compensation{node->at("capability").text()};
    if (const std::optional<Node> arguments = node->find("arguments")) {
      arguments->members();
      compensation.arguments = from_node<JsonText>(*arguments);
    }
    try_out(*node, Moment::afterwards,
            [&](const Variables& values) { values.fill_json(compensation.arguments); });
    capability_.compensation = std::move(compensation);
  }

  void require_declarations() const {
    if (worst_grade(capability_) != Risk::high || capability_.read_only) {
      return;
    }
    std::vector<std::string> missing;
    for (const std::string_view key : {"idempotency", "status", "compensation", "unrecoverable"}) {
      if (const std::optional<Node> found = node_.find(key); !found || found->value() == "") {
        missing.push_back(in_backticks(key));
      }
    }
    if (!missing.empty()) {
      node_.refuse(std::string(capability_.risk == Risk::high
                                   ? "a high-risk capability"
                                   : "a capability that is graded high") +
                   " must declare " + join(missing, ", ") + "; say `none` where there is none");
    }
  }

  void require_confirmation() const {
    for (const CapabilityRoute& route : capability_.routes) {
      const auto can_confirm = [&](const Check& check) {
        return can_confirm_steps(check) &&
               (has_page(route) || !std::holds_alternative<PageCheck>(check));
      };
      if (is_on_screen(route.request) && !capability_.read_only && !capability_.status &&
          (capability_.job || std::ranges::none_of(capability_.checks, can_confirm))) {
        node_.refuse("that the steps of the route " + route.name +
                     " were done does not say that they worked; declare `status`" +
                     (capability_.job ? "" : ", or a check that reads the outcome"));
      }
    }
  }

  const Node& node_;
  Capability capability_;
  std::vector<std::string> arguments_;
};

}  // namespace

Capability read_capability(const std::string& name, const Node& node) {
  return DefinitionReader(name, node).read();
}

}  // namespace provost
