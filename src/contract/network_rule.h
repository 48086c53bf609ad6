// One rule of an allowlist: '[METHODS ]HOST[:PORT][/PATH-GLOB]'.
//
// HOST is a name, `*.` and a name for all names below it, an address or a CIDR range; IPv6 goes in
// brackets if a port or a path follows. PORT is a number, FIRST-LAST or `*`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/http/url.h"
#include "base/ip_address.h"
#include "contract/path_pattern.h"

namespace provost {

inline constexpr std::size_t most_network_rules = 1000;

// A name in lower case without a final dot, or an address.
struct Host {
  std::string text;
  std::optional<IpAddress> address;

  // Nothing if it is neither. IPv6 may be in brackets.
  static std::optional<Host> parse(std::string_view text);

  // With the port unless it is 0, as a rule or a URL has it.
  std::string with_port(std::uint16_t port) const;
};

// What a rule without a port means.
enum class DefaultPorts : std::uint8_t { web, any };

class NetworkRule {
 public:
  // Throws `invalid`. A group such as `@npm` is taken only with the web's ports, and matches no
  // host.
  explicit NetworkRule(std::string_view text, DefaultPorts default_ports = DefaultPorts::web);

  const std::string& text() const { return text_; }
  const std::optional<IpRange>& range() const { return range_; }
  bool is_group() const { return text_.starts_with('@'); }
  bool is_wildcard() const { return name_.starts_with('.'); }

  // A rule for names matches no address, and the other way round.
  bool matches(const Host& host) const;
  bool matches(const Host& host, std::uint16_t port) const;
  bool has_port(std::uint16_t port) const;

  // Whether it has methods or a path, so that it grants only HTTP.
  bool is_for_requests() const { return !methods_.empty() || path_; }
  bool has_path() const { return path_.has_value(); }
  bool permits_method(std::string_view method) const;
  bool permits_path(const RequestPath& path) const;

  // Its host with the first of each range of ports. None for a wildcard or a range of addresses.
  std::vector<http::HostPort> single_servers() const;

  // True only if this allows all that `other` does.
  bool covers(const NetworkRule& other) const;
  // Rules for what both allow. Of two paths, one must cover the other.
  std::vector<std::string> common_with(const NetworkRule& other) const;

 private:
  struct Ports {
    std::uint16_t first = 0;
    std::uint16_t last = 0;
  };

  void read_methods(std::string_view list);
  void read_host(std::string_view host);
  void read_ports(std::string_view ports);

  bool covers_host(const NetworkRule& other) const;
  // As they start a rule. Nothing if there is none.
  std::optional<std::string> common_methods(const NetworkRule& other) const;

  std::string text_;
  std::string host_text_;  // as it can be followed by a port
  std::string path_text_;
  std::vector<std::string> methods_;
  std::string name_;  // a wildcard's starts with a dot
  std::optional<IpRange> range_;
  std::vector<Ports> ports_;
  std::optional<PathPattern> path_;
};

// The text of the narrowest rule for a request. Without a method it is for the whole port.
std::string rule_for(const Host& host, std::uint16_t port, std::string_view method = {},
                     std::string_view path = {});

std::vector<NetworkRule> parse_network_rules(const std::vector<std::string>& texts,
                                             DefaultPorts default_ports = DefaultPorts::web);

}  // namespace provost
