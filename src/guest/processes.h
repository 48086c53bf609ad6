// What the guest can see of the other processes in its environment.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace provost {

// Zombies count: a process has gone only once it is reaped.
bool any_process_left();

// Their folders, as in "/proc/7".
std::vector<std::string> process_folders();
std::uint64_t count_threads();

// How often a process has tried an address to which there is no route. Where connections cannot be
// captured, that is any outside address.
std::uint64_t count_unroutable_packets();

}  // namespace provost
