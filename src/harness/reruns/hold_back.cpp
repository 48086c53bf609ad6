#include "harness/reruns/hold_back.h"

#include <set>

#include "base/text.h"
#include "contract/network_rule.h"

namespace provost {
namespace {

std::optional<std::string> reading_part(const NetworkRule& rule) {
  if (rule.is_group()) {
    return rule.text();
  }
  const std::string place = rule.text().substr(rule.text().rfind(' ') + 1);
  if (rule.permits_method("GET")) {
    return (rule.permits_method("HEAD") ? "READ,HEAD " : "READ ") + place;
  }
  return rule.permits_method("HEAD") ? std::optional("HEAD " + place) : std::nullopt;
}

}  // namespace

Grants reading_only(Grants grants, const std::vector<NetworkEvent>& earlier) {
  grants.ssh_keys.clear();
  NetworkPolicy& network = grants.network;
  if (!grants.has_network()) {
    return grants;
  }
  std::set<std::string> rules;
  for (const NetworkRule& rule : parse_network_rules(network.allow)) {
    if (std::optional<std::string> part = reading_part(rule)) {
      rules.insert(std::move(*part));
    }
  }
  for (const NetworkEvent& event : earlier) {
    const std::optional<Host> host = Host::parse(event.host);
    if (network.level() == NetworkLevel::open && event.allowed && host &&
        rules.size() < most_network_rules) {
      rules.insert(rule_for(*host, event.port, "READ,HEAD"));
    }
  }
  network.allow.assign(rules.begin(), rules.end());
  network.stated_level = NetworkLevel::allowlist;
  return grants;
}

bool may_have_written(const NetworkEvent& event) {
  return event.allowed && !event.only_reads;
}

std::string describe_event(const NetworkEvent& event) {
  const std::string place = event.host + ":" + std::to_string(event.port);
  return printable(event.method ? *event.method + " " + place + event.path.value_or("")
                                : "a connection to " + place);
}

}  // namespace provost
