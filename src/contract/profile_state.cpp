#include "contract/profile_state.h"

#include <algorithm>

#include "base/codec.h"
#include "base/numbers.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr std::uint32_t profile_state_version = 1;
constexpr std::size_t most_profile_hosts = 100;

std::string_view without_leading(std::string_view text, std::string_view prefix) {
  return text.substr(text.starts_with(prefix) ? prefix.size() : 0);
}

}  // namespace

std::string write_profile_state(ProfileState state) {
  state.version = profile_state_version;
  return to_json_text(state, Emit::set_only);
}

ProfileState read_profile_state(std::string_view text) {
  if (text.size() > largest_profile_state) {
    throw Error(ErrorKind::too_large, "its state is over " + format_size(largest_profile_state));
  }
  ProfileState state;
  try {
    state = from_json_text<ProfileState>(text, "a profile's state", Keys::lenient);
  } catch (const Error&) {
    // The complaint may quote a cookie.
    refuse_input("its state is malformed");
  }
  if (state.version != profile_state_version) {
    refuse_input("its state has the format " + std::to_string(state.version) +
                 ", which this version of Provost does not know");
  }
  validate_count(state.origins.size(), most_profile_origins, "origins with storage");
  return state;
}

void validate_profile_hosts(const std::vector<std::string>& hosts) {
  if (hosts.empty()) {
    refuse_input("a profile needs at least one host, whose cookies and storage it may hold");
  }
  validate_count(hosts.size(), most_profile_hosts, "hosts");
  for (const std::string& text : hosts) {
    const std::optional<Host> host = Host::parse(without_leading(text, "*."));
    if (!host || (host->address && text.starts_with('*'))) {
      refuse_input("the host " + in_backticks(text) +
                   " must be a name, `*.` and a name, or an address; cookies know no ports or "
                   "paths");
    }
  }
  parse_network_rules(hosts);
}

ProfileScope::ProfileScope(const std::vector<std::string>& hosts)
    : rules_(parse_network_rules(hosts)) {}

bool ProfileScope::has_host(std::string_view text) const {
  const std::optional<Host> host = Host::parse(text);
  return host &&
         std::ranges::any_of(rules_, [&](const NetworkRule& rule) { return rule.matches(*host); });
}

bool ProfileScope::has_cookies_of(std::string_view domain) const {
  const auto is_its_wildcard = [&](const NetworkRule& rule) {
    return rule.is_wildcard() && lower_case(rule.text()).substr(1) == domain;
  };
  return has_host(without_leading(domain, ".")) || std::ranges::any_of(rules_, is_its_wildcard);
}

bool ProfileScope::has_origin(std::string_view origin) const {
  std::string_view host =
      without_leading(origin, origin.starts_with("http://") ? "http://" : "https://");
  if (host.size() == origin.size()) {
    return false;
  }
  if (const std::size_t colon = host.rfind(':'); colon != host.npos && !host.ends_with(']')) {
    if (!parse_number<std::uint16_t>(host.substr(colon + 1))) {
      return false;
    }
    host = host.substr(0, colon);
  }
  return has_host(host);
}

void ProfileScope::confine(ProfileState& state) const {
  std::vector<std::string> outside = std::exchange(state.left_out, {});
  std::erase_if(state.cookies, [&](const StoredCookie& cookie) {
    const bool is_outside = !has_cookies_of(cookie.domain);
    if (is_outside) {
      outside.push_back(cookie.domain);
    }
    return is_outside;
  });
  std::erase_if(state.origins, [&](const StoredOrigin& one) { return !has_origin(one.origin); });
  for (const std::string& domain : outside) {
    const std::optional<Host> host = Host::parse(without_leading(domain, "."));
    if (host && state.left_out.size() < most_left_out_domains &&
        std::ranges::count(state.left_out, host->text) == 0) {
      state.left_out.push_back(host->text);
    }
  }
}

}  // namespace provost
