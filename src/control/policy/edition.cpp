#include "control/policy/edition.h"

#include "base/encoding.h"
#include "base/hash.h"
#include "base/http/url.h"
#include "base/text.h"
#include "base/units.h"
#include "contract/json.h"
#include "control/policy/address_classes.h"
#include "control/policy/operator_rules.h"

namespace provost {
namespace {

// Goes up whenever a built-in rule changes what it decides.
constexpr int builtin_rules_version = 3;

void protect(const std::string& destination, PolicyEdition& edition) {
  std::vector<NetworkRule>& list = edition.protected_destinations;
  // No sandbox asks for this name, so it must mean the addresses.
  if (list.emplace_back(destination, DefaultPorts::any).matches(Host{"localhost"})) {
    const std::string port =
        destination.substr(std::min(destination.find(':'), destination.size()));
    list.emplace_back("127.0.0.1" + port, DefaultPorts::any);
    list.emplace_back("[::1]" + port, DefaultPorts::any);
  }
}

void protect_service(const Host& host, std::uint16_t port, PolicyEdition& edition) {
  edition.services.emplace_back(host, port);
  protect(host.with_port(port), edition);
  if (const auto range = edition.find_host(host); range && range->prefix == 128) {
    protect(Host{range->first.text(), range->first}.with_port(port), edition);
  }
}

void state_rules(const std::string& key, const std::vector<Rule>& rules, PolicyEdition& edition) {
  for (const Rule& rule : rules) {
    edition.statements.push_back(key + ": " + canonical_json(to_json(rule, Emit::set_only)));
    edition.exceptions += rule.grant.size();
    if (!rule.opa.empty()) {
      const http::HostPort address = http::parse_web_url(rule.opa).address;
      protect_service(Host::parse(address.host).value_or(Host()), address.port, edition);
    }
  }
}

void state_capabilities(const std::string& tenant, PolicyEdition& edition) {
  const RuleSet& rules = edition.rules;
  const std::string key = tenant.empty() ? "" : "tenants." + tenant + ".";
  for (const auto& [name, capability] : rules.capabilities.of(tenant)) {
    if (tenant.empty() || capability != rules.capabilities.find("", name)) {
      edition.statements.push_back(
          (key + "capabilities.").append(name).append(": ").append(capability->digest));
    }
  }
  edition.guarded[tenant] =
      guarded_hosts_of(rules.capabilities.of(tenant),
                       [&](const Capability& one) { return is_ruled(rules, tenant, one); });
  // A webhook's URL may hold a password.
  const ApprovalTerms& terms = rules.approvals.of(tenant);
  if (!terms.webhook.empty() || terms.ttl != ApprovalTerms().ttl) {
    edition.statements.push_back(
        key + "approvals: " + format_duration(terms.ttl) +
        (terms.webhook.empty() ? "" : ", webhook " + sha256(terms.webhook)));
  }
}

void state_network(const NetworkSettings& network, PolicyEdition& edition) {
  std::vector<std::string>& statements = edition.statements;
  for (const auto& [name, address] : network.hosts) {
    statements.push_back(std::string("network.hosts: ").append(name).append(" ").append(address));
  }
  edition.exceptions += network.hosts.size();
  for (const std::string& file : network.ca_files) {
    statements.push_back("network.ca_files: " + printable(file));
  }
  for (const std::string& destination : network.protected_destinations) {
    statements.push_back("network.protected: " + destination);
    protect(destination, edition);
  }
  if (network.upstream_proxy) {
    const http::WebUrl url = http::parse_web_url(*network.upstream_proxy);
    edition.proxy = {Host::parse(url.address.host).value(), url.address.port,
                     url.user_info.empty() ? "" : "Basic " + to_base64(url.user_info)};
    statements.push_back("network.upstream_proxy: " + url.address.text());
    protect_service(edition.proxy->host, url.address.port, edition);
  }
  for (const std::string& server : network.database_servers) {
    const http::HostPort address = http::parse_host_port(server);
    statements.push_back("store.postgresql: " + server);
    protect_service(Host::parse(address.host).value(), address.port, edition);
  }
  if (network.vault) {
    const http::HostPort address = http::parse_web_url(network.vault->address).address;
    statements.push_back("vault: " + canonical_json(to_json(*network.vault, Emit::set_only)));
    protect_service(Host::parse(address.host).value(), address.port, edition);
  }
}

}  // namespace

PolicyEdition::PolicyEdition(RuleSet rule_set) : rules(std::move(rule_set)) {
  state_rules("policy", rules.common, *this);
  state_capabilities("", *this);
  for (const auto& [tenant, own] : rules.for_tenants) {
    state_rules("tenants." + tenant + ".policy", own, *this);
    state_capabilities(tenant, *this);
  }
  state_network(rules.network, *this);
  statements.insert(statements.end(), rules.packages.statements.begin(),
                    rules.packages.statements.end());
  for (const auto& [risk, level] : rules.least_isolation) {
    statements.push_back(
        std::string("least_isolation.").append(name_of(risk)).append(": ").append(name_of(level)));
  }
  version = sha256(std::to_string(builtin_rules_version) + "\n" + join(statements, "\n"));
}

const std::vector<GuardedHost>& PolicyEdition::guarded_hosts(const std::string& tenant) const {
  return guarded.at(guarded.contains(tenant) ? tenant : "");
}

std::optional<IpRange> PolicyEdition::find_host(const Host& host) const {
  if (host.text == host_alias) {
    return IpRange::parse("127.0.0.1");
  }
  const std::map<std::string, std::string>& hosts = rules.network.hosts;
  auto found = hosts.find(host.text);
  for (std::size_t dot = host.text.find('.'); found == hosts.end() && dot != std::string::npos;
       dot = host.text.find('.', dot + 1)) {
    found = hosts.find("*" + host.text.substr(dot));
  }
  return found == hosts.end() || host.address ? std::nullopt : IpRange::parse(found->second);
}

}  // namespace provost
