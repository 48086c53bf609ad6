// Starts this home's daemon on first use. Any number of CLIs may race to do it.
#pragma once

#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/home.h"

namespace provost::cli {

// A connection to the daemon. Throws the daemon's own reason if it cannot start.
Descriptor connect_or_start(const Home& home);

// Runs `provostd` with these arguments to its end, and returns what it has printed. Throws its
// reason if it fails.
std::string run_daemon_program(std::vector<std::string> words);

// Waits for the lock that a CLI holds while it starts or stops the daemon.
Descriptor take_start_lock(const Home& home);

// Whether a daemon lives, even one that is not listening yet or any more.
bool is_daemon_lock_held(const Home& home);

}  // namespace provost::cli
