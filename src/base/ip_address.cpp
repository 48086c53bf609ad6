#include "base/ip_address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

#include "base/numbers.h"

namespace provost {
namespace {

constexpr std::size_t v4_offset = 12;

IpAddress from_v4(const void* four_bytes) {
  IpAddress address;
  address.bytes[10] = address.bytes[11] = 0xff;
  std::memcpy(&address.bytes[v4_offset], four_bytes, 4);
  return address;
}

IpAddress masked(IpAddress address, int prefix) {
  for (std::uint8_t& byte : address.bytes) {
    byte &= static_cast<std::uint8_t>(0xff00 >> std::clamp(prefix, 0, 8));
    prefix -= 8;
  }
  return address;
}

}  // namespace

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    return std::nullopt;
  }
  const std::string terminated(text);
  IpAddress address;
  if (inet_pton(AF_INET, terminated.c_str(), address.bytes.data()) == 1) {
    return from_v4(address.bytes.data());
  }
  const bool is_v6 = inet_pton(AF_INET6, terminated.c_str(), address.bytes.data()) == 1;
  return is_v6 ? std::optional(address) : std::nullopt;
}

std::optional<IpAddress> IpAddress::of(const sockaddr& address) {
  if (address.sa_family == AF_INET) {
    return from_v4(&reinterpret_cast<const sockaddr_in&>(address).sin_addr);
  }
  if (address.sa_family != AF_INET6) {
    return std::nullopt;
  }
  IpAddress v6;
  std::memcpy(v6.bytes.data(), &reinterpret_cast<const sockaddr_in6&>(address).sin6_addr, 16);
  return v6;
}

bool IpAddress::is_v4() const {
  return *this == from_v4(&bytes[v4_offset]);
}

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return is_v4() ? inet_ntop(AF_INET, &bytes[v4_offset], text.data(), text.size())
                 : inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
}

unsigned IpAddress::to_socket_address(std::uint16_t port, sockaddr_storage& address) const {
  if (is_v4()) {
    sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(port)};
    std::memcpy(&v4.sin_addr, &bytes[v4_offset], 4);
    std::memcpy(&address, &v4, sizeof v4);
    return sizeof v4;
  }
  sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  std::memcpy(&v6.sin6_addr, bytes.data(), bytes.size());
  std::memcpy(&address, &v6, sizeof v6);
  return sizeof v6;
}

IpAddress IpAddress::unwrapped() const {
  const auto is_in = [&](std::string_view range) { return IpRange::parse(range)->contains(*this); };
  if (is_v4() || is_in("::/127")) {
    return *this;
  }
  if (is_in("64:ff9b::/96") || is_in("64:ff9b:1::/48") || is_in("::/96") ||
      is_in("::ffff:0:0:0/96")) {
    return from_v4(&bytes[v4_offset]);
  }
  if (is_in("2002::/16")) {
    return from_v4(&bytes[2]);
  }
  if (is_in("2001::/32")) {
    std::array<std::uint8_t, 4> client{};
    std::transform(bytes.begin() + v4_offset, bytes.end(), client.begin(), std::bit_not());
    return from_v4(client.data());
  }
  return *this;
}

std::optional<IpRange> IpRange::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::optional<IpAddress> address = IpAddress::parse(text.substr(0, slash));
  if (!address || slash == std::string_view::npos) {
    return address ? std::optional(IpRange{*address}) : std::nullopt;
  }
  const std::optional<std::uint8_t> bits = parse_number<std::uint8_t>(text.substr(slash + 1));
  const int prefix = bits.value_or(255) + (text.find(':') == std::string_view::npos ? 96 : 0);
  return prefix <= 128 ? std::optional(IpRange{masked(*address, prefix), prefix}) : std::nullopt;
}

bool IpRange::contains(const IpAddress& address) const {
  // So that ::/0 does not take in all of IPv4.
  return masked(address, prefix) == first && address.is_v4() == first.is_v4();
}

}  // namespace provost
