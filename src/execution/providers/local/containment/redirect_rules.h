// A sandbox's nftables rules. In the words of nft:
//
//   chain inside { type filter hook output priority raw
//     ip daddr 127.0.0.0/8 ip saddr 127.0.0.0/8 notrack
//     ip daddr 192.0.2.1 ip saddr 192.0.2.1 notrack
//   }
//   chain outward { type nat hook output priority -100; policy drop
//     ip daddr 127.0.0.0/8 accept
//     ip daddr 192.0.2.1 accept
//     ip protocol tcp redirect to :CONNECTION_PORT
//     ip protocol udp udp dport 53 redirect to :LOOKUP_PORT
//   }
//
// NAT makes the kernel track every connection. Without the first chain, a command that makes many
// to its own servers would fill that table, and then wait a minute for the next one.
#pragma once

#include <cstdint>

namespace provost {

// All or nothing. Throws SystemError if the kernel has no nftables NAT, or does not allow it.
void install_redirect_rules(std::uint16_t connection_port, std::uint16_t lookup_port);

}  // namespace provost
