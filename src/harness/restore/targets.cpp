#include "harness/restore/targets.h"

#include <algorithm>

#include "base/hash.h"
#include "base/http/url.h"
#include "base/json.h"
#include "base/text.h"
#include "contract/validation.h"
#include "control/secrets/redaction/redactor.h"
#include "execution/gateway/dialer.h"
#include "execution/gateway/gateway.h"
#include "execution/gateway/own_request.h"
#include "execution/gateway/secret_places.h"
#include "harness/services.h"

namespace provost {
namespace {

constexpr std::size_t most_targets = 16;
constexpr std::size_t longest_url = 2048;
constexpr std::size_t longest_fact = 256;

struct Target {
  http::WebUrl url;
  Host host;
  std::string id_pointer;
};

Target parse_target(const std::string& text) {
  validate_text(text, longest_url, "the target");
  const std::size_t hash = text.find('#');
  const std::string pointer = hash == std::string::npos ? "/id" : text.substr(hash + 1);
  try {
    http::WebUrl url = http::parse_web_url(text.substr(0, hash));
    std::optional<Host> host = Host::parse(url.address.host);
    if (!host || !url.user_info.empty() || !pointer.starts_with('/')) {
      refuse_input("expected a URL without a password, as in https://api.test/orders/7#/id");
    }
    return {std::move(url), std::move(*host), pointer};
  } catch (const Error& error) {
    refuse_input(std::string("a target cannot be read: ") + error.what());
  }
}

// The placeholder of the first secret that is bound to the host, where the gateway looks for it.
void add_credential(Services& services, const std::string& tenant, const Grants& grants,
                    const GatewaySession& session, const Host& host, OwnRequest& request) {
  const auto is_for_host = [&](const std::string& rule) { return NetworkRule(rule).matches(host); };
  const std::map<std::string, std::string> variables = session.variables();
  for (const std::string& name : grants.secrets) {
    const std::optional<SecretRecord> secret = services.secrets.find(tenant, name);
    if (!secret || !variables.contains(name)) {
      continue;
    }
    const std::vector<SecretBinding> bindings = bindings_of(*secret, grants);
    const auto fitting = std::ranges::find_if(bindings, [&](const SecretBinding& one) {
      return std::ranges::any_of(one.hosts, is_for_host);
    });
    if (fitting == bindings.end()) {
      continue;
    }
    const SecretBinding& binding = *fitting;
    const std::string& placeholder = variables.at(name);
    if (binding.headers.empty() && binding.query_keys.empty() && !binding.fields.empty()) {
      continue;
    }
    if (binding.headers.empty() && !binding.query_keys.empty()) {
      std::string& target = request.url.target;
      target += target.find('?') == std::string::npos ? '?' : '&';
      target += http::percent_encode(binding.query_keys.front()) + "=" + placeholder;
    } else if (binding.headers.empty() ||
               http::equal_ignoring_case(binding.headers.front(), "Authorization")) {
      request.fields.push_back({"Authorization", "Bearer " + placeholder});
    } else {
      request.fields.push_back({binding.headers.front(), placeholder});
    }
    return;
  }
}

std::string identity_in(const std::string& body, const std::string& pointer) {
  try {
    const json::value document = parse_json(body, "the reply");
    std::error_code missing;
    const json::value* id = document.find_pointer(pointer, missing);
    if (id == nullptr) {
      return "";
    }
    return id->is_string() ? std::string(id->get_string()) : canonical_json(*id);
  } catch (const Error&) {
    return "";
  }
}

std::string api_version_in(const http::Head& head) {
  std::vector<std::string> versions;
  for (const http::Field& field : head.fields) {
    const std::string name = lower_case(field.name);
    if (name == "version" || name.ends_with("-version") ||
        name.find("api-version") != std::string::npos) {
      versions.push_back(field.value);
    }
  }
  std::ranges::sort(versions);
  return join(versions, " ");
}

// All that the name has, since a server may have many and answer on any.
std::vector<std::string> addresses_for(Services& services, const Host& host) {
  Allowance unlimited{NetworkPolicy()};
  Leash leash(unlimited);
  std::vector<std::string> addresses;
  for (const IpAddress& address : look_up(host, *services.policy.edition(), leash).addresses) {
    addresses.push_back(address.text());
  }
  return addresses;
}

void look_at(Services& services, const std::string& tenant, const Grants& grants,
             const OpenSession& open_session, TargetState& state) {
  const Target target = parse_target(state.url);
  NetworkLog log([&] { return services.secrets.patterns(tenant); });
  std::unique_ptr<GatewaySession> session = open_session(log);
  OwnRequest request{.url = target.url, .set_up = services.gateway.set_up_for(tenant, {&grants})};
  add_credential(services, tenant, grants, *session, target.host, request);
  std::optional<OwnReply> reply;
  try {
    reply = get_through(*session, request);
  } catch (const Error& error) {
    state.problem = error.what();
  }
  session.reset();
  const std::vector<NetworkEvent> events = log.events();
  // A name that policy denies is never looked up.
  if (std::ranges::any_of(events, &NetworkEvent::allowed)) {
    state.addresses = addresses_for(services, target.host);
  }
  for (const NetworkEvent& event : events) {
    if (!event.allowed) {
      throw Error("the rule " + event.rule + " denies it: " + event.reason);
    }
    state.problem = reply || event.reason.empty() ? state.problem : event.reason;
  }
  if (reply) {
    state.status = reply->head.status;
    // The query of a redirect commonly differs each time.
    const std::string location = reply->head.field("Location").value_or("");
    state.location = location.substr(0, location.find('?'));
    state.identity = identity_in(reply->body, target.id_pointer);
    state.api_version = api_version_in(reply->head);
    state.content = reply->head.field("ETag").value_or(sha256(reply->body));
  }
}

}  // namespace

void validate_targets(Services& services, const std::string& tenant, const Grants& grants,
                      const std::vector<std::string>& targets) {
  validate_count(targets.size(), most_targets, "targets");
  for (const std::string& text : targets) {
    parse_target(text);
    const DestinationAnswer answer =
        services.gateway.explain(tenant, grants, "GET " + text.substr(0, text.find('#')));
    if (answer.effect != Effect::allow) {
      refuse_input("the environment may not reach the target " + in_backticks(text) + ": " +
                   answer.reason + (answer.hint.empty() ? "" : "; add " + answer.hint));
    }
  }
}

std::vector<TargetState> look_at_targets(Services& services, const std::string& tenant,
                                         const Grants& grants,
                                         const std::vector<std::string>& targets,
                                         const OpenSession& open_session) {
  std::vector<TargetState> states;
  for (const std::string& url : targets) {
    TargetState& state = states.emplace_back(TargetState{.url = url});
    try {
      look_at(services, tenant, grants, open_session, state);
    } catch (const Error& error) {
      state.problem = error.what();
    }
    const SharedPatterns secrets = services.secrets.patterns(tenant);
    for (std::string* fact :
         {&state.problem, &state.location, &state.identity, &state.api_version, &state.content}) {
      const std::string masked = to_utf8(redact(secrets, *fact));
      const bool is_compared = fact != &state.problem;
      *fact = is_compared && masked.size() > longest_fact ? sha256(masked)
                                                          : abbreviate(masked, longest_fact);
    }
  }
  return states;
}

}  // namespace provost
