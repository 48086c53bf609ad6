// Connections to servers inside the environment.
#pragma once

#include <cstdint>

#include "base/descriptor.h"

namespace provost {

// To 127.0.0.1 or ::1. The socket does not block, and may still be connecting. Empty, with errno
// set, if the connection has failed already.
Descriptor start_loopback_connection(std::uint16_t port, bool is_ipv6);

}  // namespace provost
