// The loopback interface, the only one in a sandbox's network namespace.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace provost {

// 192.0.2.1, from a range kept for documentation (RFC 5737).
inline constexpr std::uint32_t sandbox_address = 0xC0000201;

void bring_up_loopback();

// The other interfaces that are up. Some kernels put a tunnel, which is down, in every namespace.
std::vector<std::string> outward_interfaces();
void take_down_interface(const std::string& name);

// With `sandbox_address` as the source. Unless a filter steps in, what is sent to any address then
// reaches the sandbox's own servers.
void route_everything_to_loopback();

}  // namespace provost
