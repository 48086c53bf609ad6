// One version of the operator's policy, in the form in which it is applied. Immutable.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "contract/network_rule.h"
#include "control/capabilities/guarded_hosts.h"
#include "control/policy/rule.h"

namespace provost {

struct UpstreamProxy {
  Host host;
  std::uint16_t port = 0;
  std::string authorization;  // for Proxy-Authorization; empty for none
};

struct PolicyEdition {
  explicit PolicyEdition(RuleSet rule_set);

  // The entry of `network.hosts` for the name, or for the nearest wildcard above it.
  std::optional<IpRange> find_host(const Host& host) const;

  const std::vector<GuardedHost>& guarded_hosts(const std::string& tenant) const;

  RuleSet rules;
  // By tenant. Those of all that config.yaml does not name are under the empty name.
  std::map<std::string, std::vector<GuardedHost>> guarded;
  // One line for each rule and network setting, in order, without passwords.
  std::vector<std::string> statements;
  std::string version;  // a hash of those, and of the built-in rules' version
  // How many things it opens that are closed by default: grants, and entries of `network.hosts`.
  std::size_t exceptions = 0;

  std::optional<UpstreamProxy> proxy;
  // Those listed, and the services, through which all else could be reached.
  std::vector<NetworkRule> protected_destinations;
  std::vector<std::pair<Host, std::uint16_t>> services;  // the proxy, Vault, OPA, the database
};

}  // namespace provost
