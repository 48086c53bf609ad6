// What a drill can see for itself on this machine, without asking the daemon.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/home.h"

namespace provost::drills {

// Seconds for `sleep`, about ten minutes, in digits that no other process has among its arguments.
std::string make_sleep_marker();

// Those in a virtual machine or on another host are not seen.
std::size_t count_processes_with(std::string_view marker);

// Whether the database, the stored output and artifacts or the log have the text in the clear.
bool is_stored_in(const Home& home, std::string_view text);

// Of the files of all environments.
std::uint64_t bytes_of_environments(const Home& home);

}  // namespace provost::drills
