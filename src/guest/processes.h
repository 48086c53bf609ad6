// What the guest can see of the other processes in its environment.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace provost {

// Zombies count: a process has gone only once it is reaped.
bool any_process_left();

// To all that the guest's commands have started. Where the guest is not the first process, one that
// forks meanwhile can escape this call.
void signal_all(int number);

// All but the guest, lowest first.
std::vector<pid_t> list_processes();
// As in "/proc/7".
std::string folder_of_process(pid_t pid);
// A file of /proc. Empty if its process has gone.
std::string read_process_file(const std::string& path);

std::uint64_t count_threads();

// How often a process has tried an address to which there is no route. Where connections cannot be
// captured, that is any outside address.
std::uint64_t count_unroutable_packets();

}  // namespace provost
