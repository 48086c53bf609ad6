// IPv4 and IPv6 addresses and ranges. An IPv4 address is held in its mapped form, ::ffff:a.b.c.d,
// so both spellings are one value.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace provost {

struct IpAddress {
  std::array<std::uint8_t, 16> bytes{};

  // Four decimal numbers, or IPv6 without brackets or zone.
  static std::optional<IpAddress> parse(std::string_view text);
  // Nothing for another family.
  static std::optional<IpAddress> of(const sockaddr& address);

  bool is_v4() const;
  std::string text() const;
  // Returns the size of what it wrote.
  unsigned to_socket_address(std::uint16_t port, sockaddr_storage& address) const;

  // The IPv4 address to which a NAT64, 6to4, Teredo or IPv4-compatible address leads, else itself.
  IpAddress unwrapped() const;

  auto operator<=>(const IpAddress&) const = default;
};

struct IpRange {
  IpAddress first;
  int prefix = 128;  // of the 128 bits

  // ADDRESS or ADDRESS/BITS. Bits beyond the prefix are cleared.
  static std::optional<IpRange> parse(std::string_view text);

  bool contains(const IpAddress& address) const;
  bool contains(const IpRange& other) const {
    return prefix <= other.prefix && contains(other.first);
  }
};

}  // namespace provost
