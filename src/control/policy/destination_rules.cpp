#include "control/policy/destination_rules.h"

#include <algorithm>
#include <array>

#include "base/console_address.h"
#include "base/text.h"
#include "control/policy/address_classes.h"

namespace provost {
namespace {

constexpr std::string_view private_rule = "builtin.private";
constexpr std::string_view denied_range_rule = "builtin.denied-range";
constexpr std::string_view database_rule = "builtin.database-port";

NetworkRuling deny(std::string_view rule, std::string reason, std::string hint = "") {
  return {false, std::string(rule), std::move(reason), std::move(hint)};
}

// A range such as 0.0.0.0/0 takes private addresses in without naming them.
bool names_private_addresses(const NetworkRule& rule) {
  return rule.range() && is_private(*rule.range());
}

bool is_all_of_ipv4(const NetworkRule& rule) {
  static const NetworkRule all("0.0.0.0/0");
  return rule.covers(all);
}

}  // namespace

DestinationRules::DestinationRules(const NetworkPolicy& granted,
                                   std::shared_ptr<const PolicyEdition> edition, std::string flag)
    : level_(granted.level()),
      rules_(parse_network_rules(granted.allow)),
      denied_(parse_network_rules(granted.deny)),
      exceptions_(parse_network_rules(granted.deny_except, DefaultPorts::any)),
      edition_(std::move(edition)),
      flag_(std::move(flag)) {}

std::vector<Ecosystem> DestinationRules::ecosystems() const {
  std::vector<Ecosystem> granted;
  for (const NetworkRule& rule : rules_) {
    if (const auto ecosystem = ecosystem_of_group(rule.text()); ecosystem && !withdrawal_) {
      granted.push_back(*ecosystem);
    }
  }
  return granted;
}

NetworkRuling DestinationRules::judge_name(const Host& host, std::uint16_t port) const {
  if (withdrawal_) {
    return *withdrawal_;
  }
  if (std::optional<NetworkRuling> protection = find_protection(host, port)) {
    return std::move(*protection);
  }
  const std::optional<IpRange> entry = edition_->find_host(host);
  if (entry && entry->prefix == 128) {
    if (auto protection = find_protection({entry->first.text(), entry->first}, port)) {
      return std::move(*protection);
    }
  }
  // Where all of IPv4 is denied, a name is not even looked up.
  if (host.address || std::ranges::any_of(denied_, is_all_of_ipv4)) {
    if (auto objection = object_to_range(
            host, port, host.address ? std::vector{*host.address} : std::vector<IpAddress>())) {
      return std::move(*objection);
    }
  }
  const std::vector<const NetworkRule*> rules = rules_for(host, port);
  const auto whole = std::ranges::find(rules, false, &NetworkRule::is_for_requests);
  if (whole != rules.end()) {
    return {true, (*whole)->text()};
  }
  if (is_open_to(host, port) || !rules.empty()) {
    return {true, is_open_to(host, port) ? std::string(open_network_rule) : rules.front()->text()};
  }
  if (level_ != NetworkLevel::open) {
    return deny(default_deny_rule,
                level_ == NetworkLevel::none ? "the network is off" : "no rule allows it",
                hint_for(host, port));
  }
  return is_database_port(port) ? deny(database_rule, "a database's port needs a rule of its own",
                                       hint_for(host, port))
                                : deny(private_rule, "a private address needs a rule of its own",
                                       hint_for(host, port));
}

std::optional<NetworkRuling> DestinationRules::object_to_address(const Host& host,
                                                                 std::uint16_t port,
                                                                 const IpAddress& address,
                                                                 const OwnMachine& machine) const {
  const IpAddress plain = address.unwrapped();
  const Host dialled{address.text(), address};
  for (const Host& form : {dialled, Host{plain.text(), plain}}) {
    if (std::optional<NetworkRuling> protection = find_protection(form, port)) {
      return protection;
    }
  }
  const bool is_own = is_loopback(plain) || std::ranges::count(machine.addresses, plain) > 0;
  if (is_own && port == machine.daemon_port) {
    return deny("builtin.daemon", "it is Provost's own API");
  }
  if (plain == IpAddress::parse(console_address)) {
    return deny("builtin.daemon", "it is the address of Provost's console");
  }
  if (is_unspecified(plain)) {
    return deny(private_rule, dialled.text + " is no address of a server");
  }
  // A grant of a public range covers a rule for this address, so no rule is enough for it.
  if (is_own && !is_private(plain) && !is_named(host, port, address)) {
    return deny(private_rule, dialled.text + " is this machine's own address, which only " +
                                  "`network.hosts` in config.yaml can name");
  }
  if (is_private(plain) && !is_named(host, port, address)) {
    return deny(private_rule,
                "its address " + dialled.text + " is private, and neither a rule nor " +
                    "`network.hosts` in config.yaml names that",
                hint_for(dialled, port));
  }
  return object_to_range(host, port, {address});
}

std::optional<NetworkRuling> DestinationRules::object_to_range(
    const Host& host, std::uint16_t port, const std::vector<IpAddress>& addresses) const {
  const auto is_excepted = [&](const Host& form) {
    return std::ranges::any_of(exceptions_,
                               [&](const NetworkRule& rule) { return rule.matches(form, port); });
  };
  if (denied_.empty() || is_excepted(host)) {
    return std::nullopt;
  }
  if (addresses.empty()) {
    return deny(denied_range_rule, "it may lie in a denied range, and is no exception");
  }
  for (const IpAddress& address : addresses) {
    const Host plain{"", address.unwrapped()};
    const auto range = std::ranges::find_if(denied_, [&](const NetworkRule& rule) {
      return rule.matches(Host{"", address}) || rule.matches(plain);
    });
    if (range != denied_.end() && !is_excepted(plain)) {
      return deny(denied_range_rule, address.text() + " lies in the denied range " + range->text());
    }
  }
  return std::nullopt;
}

bool DestinationRules::is_for_requests_only(const Host& host, std::uint16_t port) const {
  return !is_open_to(host, port) &&
         std::ranges::all_of(rules_for(host, port), &NetworkRule::is_for_requests);
}

NetworkRuling DestinationRules::judge_request(const Host& host, std::uint16_t port,
                                              const AskedRequest& request) const {
  if (NetworkRuling ruling = judge_name(host, port);
      !ruling.allowed || !is_for_requests_only(host, port)) {
    return ruling;
  }
  const RequestPath path(request.path);
  const std::vector<const NetworkRule*> rules = rules_for(host, port);
  const NetworkRule* first = nullptr;
  for (const std::string& method : request.methods) {
    const auto found = std::ranges::find_if(rules, [&](const NetworkRule* rule) {
      return rule->permits_method(method) && rule->permits_path(path);
    });
    if (found != rules.end()) {
      first = first == nullptr ? *found : first;
    } else if (path.readings().empty()) {
      return deny(default_deny_rule,
                  "its path has a control character, bad UTF-8, or too many segments or encodings",
                  hint_for(host, port, method));
    } else if (!path.can_be_named()) {
      return deny(default_deny_rule,
                  "servers read this path in different ways, and no rule " +
                      std::string("allows it in all of them"),
                  hint_for(host, port, method));
    } else {
      return deny(default_deny_rule,
                  first == nullptr
                      ? "no rule allows this request"
                      : "a server may take it for " + method + ", which no rule allows",
                  hint_for(host, port, method, request.path));
    }
  }
  return first == nullptr ? deny(default_deny_rule, "it has no method")
                          : NetworkRuling{true, first->text()};
}

std::string DestinationRules::hint_for(const Host& host, std::uint16_t port,
                                       std::string_view method, std::string_view path) const {
  // After an address, a path such as /24 would be read as the length of a range.
  const bool is_implied = (port == 80 || port == 443) && (!host.address || path.empty());
  return flag_ + " " + shell_words(std::array{rule_for(host, is_implied ? 0 : port, method, path)});
}

std::optional<NetworkRuling> DestinationRules::find_protection(const Host& host,
                                                               std::uint16_t port) const {
  if (is_metadata(host)) {
    return deny("builtin.metadata", host.text + " is where clouds keep a machine's credentials");
  }
  if (is_container_engine_port(port)) {
    return deny("builtin.container-engine", "this is the port of a container engine");
  }
  const bool is_listed =
      std::ranges::any_of(edition_->protected_destinations,
                          [&](const NetworkRule& listed) { return listed.matches(host, port); });
  if (is_listed) {
    return deny("protected", "config.yaml makes " + host.with_port(port) + " unreachable");
  }
  return std::nullopt;
}

std::vector<const NetworkRule*> DestinationRules::rules_for(const Host& host,
                                                            std::uint16_t port) const {
  const bool is_private_address = host.address && is_private(*host.address);
  std::vector<const NetworkRule*> found;
  for (const NetworkRule& rule : rules_) {
    if (rule.matches(host, port) && !(rule.is_wildcard() && host.text == host_alias) &&
        (!is_private_address || names_private_addresses(rule))) {
      found.push_back(&rule);
    }
  }
  return found;
}

bool DestinationRules::is_open_to(const Host& host, std::uint16_t port) const {
  return level_ == NetworkLevel::open && !is_database_port(port) && host.text != host_alias &&
         !(host.address && is_private(*host.address));
}

bool DestinationRules::is_named(const Host& host, std::uint16_t port,
                                const IpAddress& address) const {
  const std::optional<IpRange> entry = edition_->find_host(host);
  if (entry && entry->contains(address)) {
    return true;
  }
  // Requests by name are judged by the name's rules, so one for the address must not be narrower.
  return std::ranges::any_of(rules_, [&](const NetworkRule& rule) {
    return names_private_addresses(rule) && rule.matches(Host{"", address}, port) &&
           (host.address || !rule.is_for_requests());
  });
}

bool is_protection(std::string_view rule) {
  return rule != default_deny_rule && rule != private_rule && rule != database_rule;
}

}  // namespace provost
