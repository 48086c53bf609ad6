#include "control/policy/granting.h"

#include <algorithm>

#include "base/text.h"
#include "control/policy/address_classes.h"
#include "control/policy/mcp_agent.h"

namespace provost {
namespace {

template <class Item>
void append(std::vector<Item>& list, const std::vector<Item>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

bool names_this_machine(const NetworkRule& rule) {
  return !rule.is_wildcard() && rule.matches(Host{std::string(host_alias)});
}

bool names_private(const NetworkRule& rule) {
  return names_this_machine(rule) || (rule.range() && is_private(*rule.range()));
}

Prohibition ungranted(const Identity& caller, const std::string& what, const std::string& grant,
                      std::string rule_id = "builtin.grants") {
  return {std::move(rule_id),
          "no rule grants " + what + " to " + caller.subject() +
              "; the operator can add one to `policy` in config.yaml, such as " +
              "{id: my-grant, match: {user: " + caller.user + "}, grant: {" + grant + "}}"};
}

const std::string* first_missing(const std::vector<std::string>& asked,
                                 const std::vector<std::string>& granted) {
  const auto found = std::ranges::find_if(
      asked, [&](const std::string& name) { return std::ranges::count(granted, name) == 0; });
  return found == asked.end() ? nullptr : &*found;
}

std::optional<Prohibition> compare(const Identity& caller, const Grants& asked,
                                   const RuleGrant& granted) {
  if (const std::string* name = first_missing(asked.exposed_secrets, granted.exposed_secrets)) {
    return ungranted(caller, "the value of the secret " + *name,
                     "unsafe_expose_secrets: [" + *name + "]", "builtin.expose-secret");
  }
  if (has_owners_spec(caller)) {
    return std::nullopt;
  }
  if (const std::string* name = first_missing(asked.secrets, granted.secrets)) {
    return ungranted(caller, "the secret " + *name, "secrets: [" + *name + "]");
  }
  for (const AddedHeaders& added : asked.headers) {
    const std::vector<std::string> in_headers = added.secret_names();
    if (const std::string* name = first_missing(in_headers, granted.secrets)) {
      return ungranted(caller, "the secret " + *name, "secrets: [" + *name + "]");
    }
  }
  for (const SecretRoute& route : asked.routes) {
    if (std::ranges::none_of(granted.routes, [&](const auto& own) { return own.covers(route); })) {
      return ungranted_route(caller, route);
    }
  }
  if (const std::string* name = first_missing(asked.ssh_keys, granted.ssh_keys)) {
    return ungranted(caller, "the SSH key " + *name, "ssh_keys: [" + *name + "]");
  }
  if (asked.network.level() == NetworkLevel::open && !granted.open) {
    return ungranted(caller, "the open network", "open: true");
  }
  const std::vector<NetworkRule> rules = parse_network_rules(granted.allow);
  for (const std::string& rule : asked.network.allow) {
    if (!is_covered(NetworkRule(rule), rules, granted.open)) {
      return ungranted(caller, in_backticks(rule, 200), "allow: ['" + printable(rule) + "']");
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<const Grants*> grants_in(const Proposal& proposal, const Resolution& resolution) {
  std::vector<const Grants*> all = proposal.all_grants();
  if (!resolution.environment_id.empty()) {
    all.front() = &resolution.environment.grants;
  }
  for (const Grants& reach : resolution.reach_of_checks) {
    all.push_back(&reach);
  }
  return all;
}

std::optional<Prohibition> find_ungranted(const Identity& caller,
                                          const std::vector<const Grants*>& asked,
                                          const std::vector<const RuleGrant*>& granted) {
  const RuleGrant all = united(granted);
  for (const Grants* grants : asked) {
    if (std::optional<Prohibition> missing = compare(caller, *grants, all)) {
      return missing;
    }
  }
  return std::nullopt;
}

RuleGrant united(const std::vector<const RuleGrant*>& grants) {
  RuleGrant all;
  for (const RuleGrant* grant : grants) {
    all.open = all.open || grant->open;
    append(all.allow, grant->allow);
    append(all.secrets, grant->secrets);
    append(all.ssh_keys, grant->ssh_keys);
    append(all.exposed_secrets, grant->exposed_secrets);
    append(all.routes, grant->routes);
    for (const SecretRoute& route : grant->routes) {
      all.secrets.push_back(route.secret);
    }
  }
  return all;
}

// A narrow rule can open what a wide one leaves closed, so covering it is not always enough.
bool is_covered(const NetworkRule& asked, const std::vector<NetworkRule>& granted, bool is_open) {
  if (is_open && !asked.is_group() && !asked.range() && !names_private(asked) &&
      !has_database_port(asked)) {
    return true;
  }
  return std::ranges::any_of(granted, [&](const NetworkRule& rule) {
    return rule.covers(asked) && (names_private(rule) || !names_private(asked));
  });
}

Prohibition ungranted_route(const Identity& caller, const SecretRoute& route) {
  const std::string hosts = printable(join(route.hosts, "', '"));
  const std::string headers = printable(join(route.headers, ", "));
  return ungranted(caller,
                   "the sending of the secret " + route.secret + " to '" + hosts + "'" +
                       (headers.empty() ? "" : " in " + headers),
                   "send_secrets: [{secret: " + route.secret + ", hosts: ['" + hosts + "']" +
                       (headers.empty() ? "" : ", headers: [" + headers + "]") + "}]");
}

}  // namespace provost
