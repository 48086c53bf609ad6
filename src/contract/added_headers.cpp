#include "contract/added_headers.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "contract/grants.h"
#include "contract/network_rule.h"
#include "contract/secret.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr std::size_t most_added_headers = 32;
constexpr std::size_t most_header_parts = 32;
constexpr std::size_t longest_header_text = 8 * kibibyte;

void validate_added_name(const std::string& name) {
  validate_credential_header(name);
  const std::string plain = plain_header_name(name);
  if (overrides_method(plain) || overrides_target(plain) || plain.starts_with("sec-websocket-")) {
    refuse_input("the header " + name + " changes what a request is, so it cannot be added");
  }
}

void validate_part(const HeaderPart& part, const std::string& name) {
  const std::array members{&part.text, &part.sealed, &part.secret};
  if (std::ranges::count_if(members, [](const std::string* one) { return !one->empty(); }) != 1) {
    refuse_input("each part of the header " + name + " needs one of `text`, `sealed` and `secret`");
  }
  validate_header_text(part.text, name);
  validate_text(part.sealed, 3 * longest_header_text, "the sealed text of " + name);
  if (!part.secret.empty()) {
    validate_secret_name(part.secret);
  }
}

}  // namespace

std::vector<std::string> AddedHeaders::secret_names() const {
  std::set<std::string> all;
  for (const auto& [name, value] : set) {
    for (const HeaderPart& part : value) {
      all.insert(part.secret);
    }
  }
  all.erase("");
  return {all.begin(), all.end()};
}

std::string AddedHeaders::sealing_context(const std::string& tenant,
                                          const std::string& name) const {
  return "added header\n" + tenant + "\n" + host + "\n" + name;
}

void AddedHeaders::validate() const {
  if (NetworkRule(host, DefaultPorts::any).is_for_requests()) {
    refuse_input("headers are added for a host, so " + in_backticks(host) +
                 " can have no methods or path");
  }
  validate_count(set.size(), most_added_headers, "headers for one host");
  std::set<std::string> seen;
  for (const auto& [name, value] : set) {
    validate_added_name(name);
    if (!seen.insert(plain_header_name(name)).second) {
      refuse_input("the header " + name + " is named twice");
    }
    validate_count(value.size(), most_header_parts, "parts of a header");
    for (const HeaderPart& part : value) {
      validate_part(part, name);
    }
  }
}

bool SecretRoute::covers(const SecretRoute& other) const {
  if (secret != other.secret) {
    return false;
  }
  const std::vector<NetworkRule> own = parse_network_rules(hosts, DefaultPorts::any);
  const auto has_host = [&](const NetworkRule& host) {
    return std::ranges::any_of(own, [&](const NetworkRule& rule) { return rule.covers(host); });
  };
  const SecretBinding binding{.headers = headers};
  const auto has_header = [&](std::string_view name) { return binding.has_header(name); };
  return std::ranges::all_of(parse_network_rules(other.hosts, DefaultPorts::any), has_host) &&
         (other.headers.empty() ? std::ranges::all_of(usual_credential_headers, has_header)
                                : std::ranges::all_of(other.headers, has_header));
}

void SecretRoute::validate() const {
  validate_secret_name(secret);
  validate_secret_places({.hosts = hosts, .headers = headers});
}

std::string plain_header_name(std::string_view name) {
  std::string plain = lower_case(name);
  std::ranges::replace(plain, '_', '-');
  return plain;
}

bool overrides_method(std::string_view name) {
  return name == "x-http-method-override" || name == "x-http-method" || name == "x-method-override";
}

bool overrides_target(std::string_view name) {
  return name == "x-original-url" || name == "x-rewrite-url";
}

void validate_header_text(std::string_view text, const std::string& name) {
  const auto is_control = [](unsigned char byte) {
    return (byte < ' ' && byte != '\t') || byte == 0x7f;
  };
  if (std::ranges::any_of(text, is_control) || text.size() > longest_header_text) {
    refuse_input("the value of the header " + in_backticks(name) +
                 " must have no line break or other control character, and at most " +
                 format_size(longest_header_text));
  }
}

}  // namespace provost
