#include "harness/templates/registry_access.h"

#include <algorithm>

#include "base/http/url.h"
#include "contract/validation.h"
#include "control/policy/mcp_agent.h"
#include "execution/gateway/broker/broker.h"
#include "execution/gateway/fetching.h"
#include "execution/gateway/gateway.h"
#include "harness/administration.h"

namespace provost {
namespace {

void require_bound(const SecretRecord& secret, const std::string& server, bool plain_http) {
  const http::HostPort address =
      http::parse_web_url((plain_http ? "http://" : "https://") + server).address;
  const Host host = Host::parse(address.host).value_or(Host());
  const bool is_bound = std::ranges::any_of(
      parse_network_rules(secret.binding.hosts, DefaultPorts::any),
      [&](const NetworkRule& rule) { return rule.matches(host, address.port); });
  if (!is_bound || (plain_http && !secret.binding.plain_http)) {
    refuse_input("the secret " + secret.name + " may not be sent there; set it with --host " +
                 server + (plain_http ? " --plain-http" : ""));
  }
}

// The secret is the tenant's own, so one tenant never pulls with another's login.
std::optional<RegistryLogin> find_login(Services& services, const Identity& caller,
                                        const RegistrySettings& settings, const std::string& server,
                                        Leash& leash) {
  const std::string& name = settings.password_secret;
  if (name.empty() || !services.secrets.find(caller.tenant, name)) {
    return std::nullopt;
  }
  if (const auto& secrets = caller.scope.secrets;
      secrets && std::ranges::count(*secrets, name) == 0) {
    throw Error(ErrorKind::forbidden, "the registry's login, the secret " + name +
                                          ", is beyond what was delegated to " + caller.subject());
  }
  Facilities& facilities = services.gateway.facilities();
  const std::unique_ptr<Credential> credential =
      Broker::issue(services.secrets, {caller}, name, facilities.edition()->rules.network.vault,
                    [&](const FetchRequest& request) { return fetch(request, facilities, leash); });
  require_bound(credential->record(), server, settings.plain_http);
  std::optional<Secret> password = credential->value();
  return password ? std::optional(RegistryLogin{settings.username, std::move(*password)})
                  : std::nullopt;
}

}  // namespace

std::optional<RegistryAccess> registry_access(Services& services, const Identity& caller,
                                              const std::string& registry, Leash& leash) {
  const std::shared_ptr<const OperatorSettings> all = services.settings();
  const auto listed = all->registries.find(registry);
  const bool is_configured =
      listed != all->registries.end() ||
      registry == all->default_registry.substr(0, all->default_registry.find('/'));
  if (!is_administrator(caller) && !has_owners_spec(caller) &&
      !(is_configured && caller.role == Role::agent)) {
    return std::nullopt;
  }
  const RegistrySettings settings =
      listed != all->registries.end() ? listed->second : RegistrySettings();
  const std::string server = settings.mirror.empty() ? registry : settings.mirror;
  return RegistryAccess{.server = server,
                        .is_configured = is_configured,
                        .is_owners_choice = has_owners_spec(caller),
                        .plain_http = settings.plain_http,
                        .login = [&services, &leash, caller, settings, server] {
                          return find_login(services, caller, settings, server, leash);
                        }};
}

}  // namespace provost
