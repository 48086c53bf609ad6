#include "contract/grants.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "contract/network_rule.h"
#include "contract/validation.h"

namespace provost {

void NetworkPolicy::validate() const {
  validate_count(allow.size(), most_network_rules, "network rules");
  parse_network_rules(allow);
  if (level() == NetworkLevel::none && !allow.empty()) {
    refuse_input("the network level `none` cannot be combined with `allow`");
  }
  if (bytes_per_second && *bytes_per_second < kibibyte) {
    refuse_input("the bandwidth must be at least 1K a second");
  }
  if (max_bytes == 0U) {
    refuse_input("the transfer limit must be at least 1 byte");
  }
  validate_count(deny.size(), most_network_rules, "denied ranges");
  for (const std::string& range : deny) {
    if (!IpRange::parse(range)) {
      refuse_input(in_backticks(range) + " cannot be denied: it is no address or CIDR range");
    }
  }
  validate_count(deny_except.size(), most_network_rules, "exceptions");
  if (std::ranges::any_of(parse_network_rules(deny_except), &NetworkRule::is_for_requests)) {
    refuse_input("an exception to `deny` is a host and its ports, without methods or a path");
  }
}

bool Grants::has_groups() const {
  return std::ranges::any_of(network.allow,
                             [](const std::string& rule) { return trim(rule).starts_with('@'); });
}

Grants Grants::for_install() const {
  Grants left{network};
  left.network.stated_level.reset();
  std::erase_if(left.network.allow,
                [](const std::string& rule) { return !NetworkRule(rule).is_group(); });
  return left;
}

std::vector<std::string> Grants::secret_names() const {
  std::vector<std::string> all = handed_secrets();
  for (const AddedHeaders& added : headers) {
    for (std::string& name : added.secret_names()) {
      if (std::ranges::count(all, name) == 0) {
        all.push_back(std::move(name));
      }
    }
  }
  return all;
}

std::vector<std::string> Grants::sent_secrets() const {
  return Grants{.secrets = secrets, .headers = headers}.secret_names();
}

bool Grants::drop_secret(const std::string& name) {
  std::size_t count =
      std::erase(secrets, name) + std::erase(ssh_keys, name) + std::erase(exposed_secrets, name);
  for (AddedHeaders& added : headers) {
    count += std::erase_if(added.set, [&](const auto& header) {
      return std::ranges::count(header.second, name, &HeaderPart::secret) > 0;
    });
  }
  std::erase_if(routes, [&](const SecretRoute& route) { return route.secret == name; });
  placeholders.erase(name);
  return count > 0;
}

std::vector<std::string> Grants::handed_secrets() const {
  std::vector<std::string> all = secrets;
  all.insert(all.end(), ssh_keys.begin(), ssh_keys.end());
  all.insert(all.end(), exposed_secrets.begin(), exposed_secrets.end());
  return all;
}

void Grants::validate() const {
  network.validate();
  validate_count(headers.size(), 100, "hosts with added headers");
  std::ranges::for_each(headers, &AddedHeaders::validate);
  validate_count(routes.size(), 256, "entries in `send_secrets`");
  std::ranges::for_each(routes, &SecretRoute::validate);
  for (const auto& [name, text] : placeholders) {
    if (std::ranges::count(secrets, name) == 0) {
      refuse_input("there is a placeholder for " + in_backticks(name) +
                   ", which is not in `secrets`");
    }
    // Any text could be chosen so that it matches a guess at part of another secret's value.
    if (!text.starts_with("${") || text.find_first_of("${}", 2) != text.size() - 1 ||
        !text.ends_with('}') || text.size() > 256 || printable(text) != text) {
      refuse_input("the placeholder of " + name + " must be written ${TEXT}, in at most 256 bytes");
    }
  }
  std::vector<std::string> all = secret_names();
  validate_count(all.size(), 128, "secrets");
  std::ranges::for_each(all, validate_secret_name);
  std::ranges::sort(all);
  if (const auto twice = std::ranges::adjacent_find(all); twice != all.end()) {
    refuse_input("the secret " + *twice + " is named twice");
  }
}

void validate_secret_name(std::string_view name) {
  constexpr std::string_view letters =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
  if (name.empty() || name.size() > 128 || name.find_first_not_of(letters) != name.npos ||
      (name.front() >= '0' && name.front() <= '9')) {
    refuse_input("the secret's name " + in_backticks(name) +
                 " must be 1 to 128 letters, digits or _, and must not start with a digit");
  }
}

}  // namespace provost
