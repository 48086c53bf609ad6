// What Provost knows about destinations without any configuration. All of it is pure.
#pragma once

#include <cstdint>
#include <string_view>

#include "contract/network_rule.h"

namespace provost {

// Stands for 127.0.0.1 of the daemon's machine, since inside a sandbox that address is its own.
inline constexpr std::string_view host_alias = "host.provost.internal";

// A cloud's metadata or credential service, by any name or form of address.
bool is_metadata(const Host& host);

// The remote APIs of Docker and the kubelet, which hand out the machine.
bool is_container_engine_port(std::uint16_t port);

// Of the common database servers and etcd.
bool is_database_port(std::uint16_t port);
bool has_database_port(const NetworkRule& rule);

// Loopback, private, link-local, multicast and reserved addresses, also within a tunnel's address.
bool is_private(const IpAddress& address);
// Whether all of the range is.
bool is_private(const IpRange& range);

bool is_loopback(const IpAddress& address);
// 0.0.0.0/8 or ::. Dialling one reaches the machine itself under another name.
bool is_unspecified(const IpAddress& address);

}  // namespace provost
