// The loopback interface, the only one in a sandbox's network namespace.
#pragma once

#include <cstdint>

namespace provost {

// 192.0.2.1, from a range kept for documentation (RFC 5737).
inline constexpr std::uint32_t sandbox_address = 0xC0000201;

void bring_up_loopback();

// With `sandbox_address` as the source. Unless a filter steps in, what is sent to any address then
// reaches the sandbox's own servers.
void route_everything_to_loopback();

}  // namespace provost
