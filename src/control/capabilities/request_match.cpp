#include "control/capabilities/request_match.h"

#include <algorithm>

#include "base/text.h"
#include "contract/network_rule.h"
#include "contract/validation.h"
#include "control/capabilities/filling.h"
#include "control/capabilities/grading.h"
#include "control/capabilities/input_schema.h"

namespace provost {
namespace {

// These change neither what is done nor to what.
constexpr auto neutral_headers =
    names("host", "accept", "accept-encoding", "accept-language", "user-agent", "connection",
          "content-length", "content-type", "transfer-encoding", "expect", "authorization",
          "sec-fetch-mode", "traceparent", "tracestate");

std::pair<std::string, std::string> path_and_query(std::string_view target) {
  const std::size_t mark = std::min(target.find('?'), target.size());
  return {std::string(target.substr(0, mark)),
          std::string(target.substr(std::min(mark + 1, target.size())))};
}

std::string_view target_in(std::string_view url) {
  return url.substr(std::min(url.find_first_of("/?", url.find("://") + 3), url.size()));
}

// A placeholder stands for any text, so only the ends of a segment are compared.
bool may_be_segment(const std::string& pattern, const std::string& segment) {
  const std::vector<TextPiece> pieces = pieces_of(pattern);
  const auto literal = [](const TextPiece& piece) {
    return piece.is_placeholder ? "" : lower_case(percent_decoded(piece.text));
  };
  const std::string text = lower_case(segment);
  if (pieces.size() == 1 && !pieces[0].is_placeholder) {
    return text == literal(pieces[0]) || text.starts_with(literal(pieces[0]) + ".");
  }
  return text.starts_with(literal(pieces.front())) && text.ends_with(literal(pieces.back()));
}

PathSegments without_dots(const PathSegments& segments) {
  PathSegments resolved;
  for (const std::string& segment : segments) {
    if (segment == ".." && !resolved.empty()) {
      resolved.pop_back();
    } else if (!segment.empty() && segment != "." && segment != "..") {
      resolved.push_back(segment);
    }
  }
  return resolved;
}

bool may_be_for(const HttpCall& call, const SeenRequest& request, const RequestPath& path) {
  const std::string method = call.method.empty() ? "GET" : call.method;
  const http::HostPort server = server_of(call).value();
  const std::string host = Host::parse(server.host).value().text;
  if (std::ranges::none_of(request.servers, [&](const auto& one) { return one.host == host; }) ||
      std::ranges::none_of(request.methods, [&](const std::string& one) {
        return one == method || (one == "HEAD" && method == "GET");
      })) {
    return false;
  }
  const std::vector<std::string> pattern = split(path_and_query(target_in(call.url)).first, '/');
  return path.readings().empty() ||
         std::ranges::any_of(path.readings(), [&](const PathSegments& reading) {
           return std::ranges::equal(pattern, without_dots(reading), may_be_segment);
         });
}

// Works out the arguments for which a route would send this very request.
class Unifier {
 public:
  explicit Unifier(const Capability& capability) : capability_(capability) {}

  std::optional<JsonText> arguments_for(const HttpCall& call, const SeenRequest& request) {
    const auto [own_path, own_query] = path_and_query(target_in(call.url));
    const auto [path, query] = path_and_query(request.target);
    try {
      const bool is_same =
          request.methods == std::vector{call.method.empty() ? "GET" : call.method} &&
          request.servers.front().port == server_of(call)->port &&
          has_plain_headers(call, request) && unify_path(own_path, path) &&
          unify_members(members_in(own_query, false), query) && unify_body(call, request);
      return is_same ? std::optional(checked_arguments(capability_.input, {canonical_json(found_)}))
                     : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  const std::string& own_id() const { return own_id_; }

 private:
  using Members = std::map<std::string, std::string>;

  bool has_plain_headers(const HttpCall& call, const SeenRequest& request) const {
    const std::string& secret = call.secret.header;
    return call.headers.empty() &&
           std::ranges::all_of(request.header_names, [&](const std::string& name) {
             return std::ranges::count(neutral_headers, name) > 0 ||
                    name == lower_case(secret.substr(0, secret.find(':'))) ||
                    (capability_.idempotency &&
                     name == lower_case(capability_.idempotency->header));
           });
  }

  bool bind(const std::string& name, const json::value& value) {
    // The sandbox chooses its own reference.
    if (name == "operation_id") {
      own_id_ = value.is_string() ? std::string(value.get_string()) : "";
      return value.is_string();
    }
    const auto [place, is_new] = found_.emplace(name, value);
    return name.find('.') == std::string::npos &&
           (is_new || canonical_json(place->value()) == canonical_json(value));
  }

  bool unify_text(const std::string& pattern, const std::string& text) {
    const std::optional<std::string> name = sole_placeholder(pattern);
    if (!name) {
      return pieces_of(pattern).size() <= 1 && percent_decoded(pattern) == text;
    }
    return bind(*name, parse_json(typed_argument(capability_.input, *name, text).text, *name));
  }

  bool unify_path(const std::string& pattern, const std::string& path) {
    const RequestPath read(path);
    return read.readings().size() == 1 && read.can_be_named() &&
           (path.size() <= 1 || path.ends_with('/') == pattern.ends_with('/')) &&
           std::ranges::equal(split(pattern, '/'), split(path, '/'),
                              [&](const std::string& own, const std::string& segment) {
                                return unify_text(own, percent_decoded(segment));
                              });
  }

  static Members members_in(std::string text, bool is_sent) {
    if (is_sent && text.find(';') != std::string::npos) {
      throw Error("servers differ on a semicolon");
    }
    std::ranges::replace(text, '+', ' ');
    Members members;
    for (const std::string& member : split(text, '&')) {
      const std::size_t equals = std::min(member.find('='), member.size());
      const std::string value = member.substr(std::min(equals + 1, member.size()));
      if (!members
               .emplace(percent_decoded(member.substr(0, equals)),
                        is_sent ? percent_decoded(value) : value)
               .second) {
        throw Error("servers differ on a repeated key");
      }
    }
    return members;
  }

  bool unify_members(const Members& pattern, const std::string& text) {
    const Members sent = members_in(text, true);
    return std::ranges::all_of(sent,
                               [&](const auto& one) { return pattern.contains(one.first); }) &&
           std::ranges::all_of(pattern, [&](const auto& own) {
             return sent.contains(own.first) ? unify_text(own.second, sent.at(own.first))
                                             : sole_placeholder(own.second).has_value();
           });
  }

  bool unify_objects(const json::object& pattern, const json::object& sent) {
    return std::ranges::all_of(sent,
                               [&](const auto& one) { return pattern.contains(one.key()); }) &&
           std::ranges::all_of(pattern, [&](const auto& own) {
             const json::value* value = sent.if_contains(own.key());
             return value != nullptr ? unify_json(own.value(), *value)
                                     : own.value().is_string() &&
                                           sole_placeholder(own.value().get_string()).has_value();
           });
  }

  bool unify_json(const json::value& pattern, const json::value& sent) {
    if (const json::string* text = pattern.if_string()) {
      const std::optional<std::string> name = sole_placeholder(*text);
      return name ? bind(*name, sent) : pieces_of(*text).size() <= 1 && pattern == sent;
    }
    if (pattern.is_object() && sent.is_object()) {
      return unify_objects(pattern.get_object(), sent.get_object());
    }
    if (pattern.is_array() && sent.is_array()) {
      return std::ranges::equal(
          pattern.get_array(), sent.get_array(),
          [&](const auto& own, const auto& item) { return unify_json(own, item); });
    }
    return canonical_json(pattern) == canonical_json(sent);
  }

  bool unify_body(const HttpCall& call, const SeenRequest& request) {
    std::string type = lower_case(request.content_type);
    std::erase(type, ' ');
    if (type.ends_with(";charset=utf-8")) {
      type.resize(type.rfind(';'));
    }
    if (!call.json.empty()) {
      const Document body = json_document(request.body, "the body");
      return type == http::json_type &&
             unify_json(parse_json(call.json.text, "the route"), Node(body).typed_value());
    }
    if (!call.form.empty()) {
      return type == "application/x-www-form-urlencoded" && unify_members(call.form, request.body);
    }
    return call.body ? unify_text(*call.body, request.body) : request.body.empty();
  }

  const Capability& capability_;
  json::object found_;
  std::string own_id_;
};

}  // namespace

std::optional<RequestMatch> match_request(const Capabilities& capabilities,
                                          const SeenRequest& request) {
  const RequestPath path(path_and_query(request.target).first);
  const auto rank = [](const RequestMatch& match) {
    return std::tuple(match.arguments.has_value(), worst_grade(*match.capability),
                      !match.capability->read_only);
  };
  std::optional<RequestMatch> best;
  for (const auto& [name, capability] : capabilities) {
    for (const CapabilityRoute& route : capability->routes) {
      const auto* call = std::get_if<HttpCall>(&route.request);
      if (call == nullptr || !may_be_for(*call, request, path)) {
        continue;
      }
      Unifier unifier(*capability);
      RequestMatch match{capability, unifier.arguments_for(*call, request), {route.name}};
      match.own_id = match.arguments && is_valid_name(unifier.own_id()) ? unifier.own_id() : "";
      if (!best || rank(match) > rank(*best)) {
        best = std::move(match);
      } else if (best->capability == capability && best->arguments == match.arguments) {
        best->routes.push_back(route.name);
      }
    }
  }
  return best;
}

}  // namespace provost
