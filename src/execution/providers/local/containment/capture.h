// Catches whatever a sandbox sends to an outside address, and leads it to sockets of the guest.
//
// Those are on random ports of the ephemeral range, so commands keep every port that they might
// want for a server.
#pragma once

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
};

// Needs CAP_NET_ADMIN and CAP_NET_RAW in the network namespace, and the loopback interface up.
Capture capture_connections();

}  // namespace provost
