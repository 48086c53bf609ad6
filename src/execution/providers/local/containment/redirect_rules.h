// A sandbox's one nftables chain. In the words of nft:
//
//   type nat hook output priority -100; policy drop
//   ip daddr 127.0.0.0/8 accept
//   ip daddr 192.0.2.1 accept
//   ip protocol tcp redirect to :CONNECTION_PORT
//   ip protocol udp udp dport 53 redirect to :LOOKUP_PORT
#pragma once

#include <cstdint>

namespace provost {

// All or nothing. Throws SystemError if the kernel has no nftables NAT, or does not allow it.
void install_redirect_rules(std::uint16_t connection_port, std::uint16_t lookup_port);

}  // namespace provost
