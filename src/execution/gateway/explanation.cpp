#include "execution/gateway/explanation.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"
#include "contract/validation.h"
#include "execution/gateway/packages/registry.h"
#include "execution/gateway/secret_places.h"

namespace provost {
namespace {

struct Asked {
  Host host;
  std::uint16_t port = 443;
  bool is_tls = true;
  std::optional<AskedRequest> request;
};

Asked read_destination(std::string_view whole) {
  std::string_view text = trim(whole);
  const std::size_t space = text.find(' ');
  const std::string method(space == std::string::npos ? "" : text.substr(0, space));
  text = trim(text.substr(method.size()));
  Asked asked{.port = static_cast<std::uint16_t>(text.starts_with("http://") ? 80 : 443),
              .is_tls = !text.starts_with("http://")};
  if (text.starts_with("http://") || text.starts_with("https://")) {
    text.remove_prefix(text.find("//") + 2);
  }
  text = text.substr(0, text.find('?'));
  const std::size_t slash = std::min(text.find('/'), text.size());
  std::optional<Host> host = Host::parse(text.substr(0, slash));
  if (const std::size_t colon = text.rfind(':', slash); !host && colon != std::string::npos) {
    host = Host::parse(text.substr(0, colon));
    asked.port = parse_number<std::uint16_t>(text.substr(colon + 1, slash - colon - 1)).value_or(0);
  }
  if (!host || asked.port == 0) {
    refuse_input(in_backticks(whole) + " is not [METHOD ]HOST[:PORT][/PATH]");
  }
  asked.host = std::move(*host);
  asked.is_tls = asked.is_tls && asked.port != 80;
  if (!method.empty() || slash < text.size()) {
    asked.request = {{method.empty() ? "GET" : method},
                     slash < text.size() ? std::string(text.substr(slash)) : "/"};
  }
  return asked;
}

NetworkRuling rule_on(const Asked& asked, const DestinationRules& rules,
                      const OwnMachine& machine) {
  NetworkRuling ruling = rules.judge_name(asked.host, asked.port);
  if (!ruling.allowed) {
    return ruling;
  }
  std::optional<IpAddress> address = asked.host.address;
  if (const auto entry = rules.edition().find_host(asked.host); entry && entry->prefix == 128) {
    address = entry->first;
  }
  if (address) {
    if (auto objection = rules.object_to_address(asked.host, asked.port, *address, machine)) {
      return std::move(*objection);
    }
  }
  if (asked.request) {
    ruling = rules.judge_request(asked.host, asked.port, *asked.request);
  }
  if (ruling.allowed) {
    const bool is_partial = !asked.request && rules.is_for_requests_only(asked.host, asked.port);
    ruling.reason =
        is_partial ? "only the requests that the rules name are allowed" : "it is allowed";
    ruling.reason += address ? "" : ", unless the name leads to a private or protected address";
  }
  return ruling;
}

std::optional<NetworkRuling> rule_of_group(const Asked& asked, const DestinationRules& rules,
                                           const std::string& tenant, Facilities& facilities) {
  const std::string method = asked.request ? asked.request->methods.front() : "GET";
  for (const Ecosystem ecosystem : rules.ecosystems()) {
    if (!GrantedRegistry(ecosystem, tenant, facilities.edition(), facilities)
             .has_own_server(asked.host, asked.port)) {
      continue;
    }
    if (method != "GET" && method != "HEAD") {
      return NetworkRuling{false, "packages.read-only",
                           group_of(ecosystem) + " grants reading, and never publishing"};
    }
    return NetworkRuling{true, group_of(ecosystem),
                         "it is a registry, so its indexes and the packages that pass are allowed"};
  }
  return std::nullopt;
}

bool permits_asked(const NetworkRule& own, const Asked& asked) {
  return own.matches(asked.host, asked.port) &&
         (!asked.request || (own.permits_method(asked.request->methods.front()) &&
                             own.permits_path(RequestPath(asked.request->path))));
}

// Null if none are added there.
const AddedHeaders* headers_at(const Grants& grants, const Asked& asked) {
  const auto found = std::ranges::find_if(grants.headers, [&](const AddedHeaders& added) {
    return NetworkRule(added.host, DefaultPorts::any).matches(asked.host, asked.port);
  });
  return found == grants.headers.end() || found->set.empty() ? nullptr : &*found;
}

// Whether a placeholder or an added header could take it there.
bool has_carrier(const std::string& name, const SecretBinding& binding, const Grants& grants,
                 const Asked& asked) {
  if (std::ranges::count(grants.secrets, name) > 0) {
    return asked.is_tls || binding.plain_http;
  }
  const AddedHeaders* added = headers_at(grants, asked);
  return asked.is_tls && added != nullptr &&
         std::ranges::any_of(added->set, [&](const auto& header) {
           return binding.has_header(header.first) &&
                  std::ranges::count(header.second, name, &HeaderPart::secret) > 0;
         });
}

}  // namespace

DestinationAnswer explain_destination(Facilities& facilities, const std::string& tenant,
                                      const Grants& grants, const std::string& text) {
  const Asked asked = read_destination(text);
  const DestinationRules rules(grants.network, facilities.edition());
  const std::optional<NetworkRuling> by_group = rule_of_group(asked, rules, tenant, facilities);
  NetworkRuling ruling = by_group ? *by_group : rule_on(asked, rules, facilities.own_machine());
  DestinationAnswer answer{
      .destination = asked.request ? rule_for(asked.host, asked.port,
                                              asked.request->methods.front(), asked.request->path)
                                   : rule_for(asked.host, asked.port),
      .effect = ruling.allowed ? Effect::allow : Effect::deny,
      .rule_id = std::move(ruling.rule),
      .reason = std::move(ruling.reason),
      .hint = std::move(ruling.hint),
      .policy_version = rules.edition().version};
  if (!ruling.allowed || by_group) {
    answer.intercepted = by_group && asked.is_tls;
    return answer;
  }
  answer.intercepted =
      rules.is_for_requests_only(asked.host, asked.port) || headers_at(grants, asked) != nullptr;
  for (const std::string& name : grants.sent_secrets()) {
    const std::optional<SecretRecord> secret = facilities.secrets().find(tenant, name);
    if (!secret) {
      refuse_input("there is no secret " + name + "; `provost secret set` stores one");
    }
    for (const SecretBinding& binding : bindings_of(*secret, grants)) {
      for (const NetworkRule& own : parse_network_rules(binding.hosts, DefaultPorts::any)) {
        answer.intercepted = answer.intercepted || own.matches(asked.host, asked.port);
        if (permits_asked(own, asked) && has_carrier(name, binding, grants, asked) &&
            std::ranges::count(answer.secrets, name) == 0) {
          answer.secrets.push_back(name);
        }
      }
    }
  }
  answer.intercepted = answer.intercepted && asked.is_tls;
  return answer;
}

}  // namespace provost
