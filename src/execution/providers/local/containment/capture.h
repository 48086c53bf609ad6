// Catches whatever a sandbox sends to an outside address, and leads it to sockets of the guest.
//
// Those are on random ports of the ephemeral range, so commands keep every port that they might
// want for a server.
#pragma once

#include <cstdint>
#include <string>

#include "base/descriptor.h"

namespace provost {

// The sockets do not block.
struct Capture {
  Descriptor connections;  // TCP; until it listens, the kernel refuses every outbound connection
  Descriptor lookups;      // UDP; gets what is sent to port 53 of any outside address
  Descriptor refusals;     // raw; gets the start of each reset with which the kernel refuses

  // If the kernel cannot do it. There are no sockets then, and no route to any outside address.
  std::string failure;

  // Nothing is redirected: `connections` is an HTTP proxy, which clients must be told of.
  bool is_proxy = false;
};

// Needs CAP_NET_ADMIN and CAP_NET_RAW in the network namespace, and the loopback interface up.
Capture capture_connections();

// The same in two parts, of which only the first needs those. Lookups go to the port after `port`.
// There is no `refusals` then, so the guest has to accept what it refuses.
void redirect_connections(std::uint16_t port);
Capture take_redirected_connections(std::uint16_t port);

Capture capture_as_proxy();

}  // namespace provost
