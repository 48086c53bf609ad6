#include "control/policy/address_classes.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace provost {
namespace {

constexpr std::array<std::uint16_t, 4> engine_ports{2375, 2376, 10250, 10255};
constexpr std::array<std::uint16_t, 13> database_ports{1433, 1521, 2379, 2380,  3306,  5432, 5984,
                                                       6379, 9042, 9200, 11211, 26257, 27017};

std::vector<NetworkRule> rules_of(std::string_view list) {
  return parse_network_rules(split(list, ' '));
}

bool lies_in(const std::vector<NetworkRule>& blocks, const IpRange& range) {
  return std::ranges::any_of(
      blocks, [&](const NetworkRule& block) { return block.range()->contains(range); });
}

const std::vector<NetworkRule>& private_blocks() {
  // Of IPv6, only 2000::/3 is public.
  static const std::vector<NetworkRule> blocks = rules_of(
      "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 "
      "192.168.0.0/16 198.18.0.0/15 224.0.0.0/3 ::/3 4000::/2 8000::/1");
  return blocks;
}

}  // namespace

bool is_metadata(const Host& host) {
  static const std::vector<NetworkRule> services = rules_of(
      // AWS, Google, Azure and most others use IPv4 link-local addresses.
      "169.254.0.0/16 fe80::/10 fd00:ec2::/32 fd20:ce::254 fd00:c1::a9fe:a9fe "
      "168.63.129.16 100.100.100.200 192.0.0.192 "
      "metadata metadata.google.internal metadata.goog metadata.tencentyun.com "
      "instance-data instance-data.ec2.internal");
  const Host plain = host.address ? Host{"", host.address->unwrapped()} : host;
  return std::ranges::any_of(services,
                             [&](const NetworkRule& service) { return service.matches(plain); });
}

bool is_container_engine_port(std::uint16_t port) {
  return std::ranges::count(engine_ports, port) > 0;
}

bool is_database_port(std::uint16_t port) {
  return std::ranges::count(database_ports, port) > 0;
}

bool has_database_port(const NetworkRule& rule) {
  return std::ranges::any_of(database_ports,
                             [&](std::uint16_t port) { return rule.has_port(port); });
}

bool is_private(const IpAddress& address) {
  return lies_in(private_blocks(), {address.unwrapped()});
}

bool is_private(const IpRange& range) {
  return range.prefix == 128 ? is_private(range.first) : lies_in(private_blocks(), range);
}

bool is_loopback(const IpAddress& address) {
  static const std::vector<NetworkRule> blocks = rules_of("127.0.0.0/8 ::1");
  return lies_in(blocks, {address.unwrapped()});
}

bool is_unspecified(const IpAddress& address) {
  static const std::vector<NetworkRule> blocks = rules_of("0.0.0.0/8 ::");
  return lies_in(blocks, {address.unwrapped()});
}

}  // namespace provost
