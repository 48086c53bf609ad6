// What `provost-guest` does for engines other than the local one; see contract/remote_guest.h.
#pragma once

#include <cstdint>
#include <string>

#include "base/descriptor.h"
#include "contract/remote_guest.h"

namespace provost {

// Returns when no daemon has come for `longest_remote_wait`.
void serve_remotely(const ServeOptions& options);

// Returns when the daemon or the guest has gone. An empty `output` is the same as `input`.
void relay(Descriptor input, Descriptor output);

// For a pod's first container, which has CAP_NET_ADMIN: copies this program to where the others
// find it, takes the pod's interfaces down, and redirects its connections to `port`.
void fence(std::uint16_t port);

// Keeps a container there for relays, until it is told to end.
void stand_by();

// The first process of a microVM.
[[noreturn]] void run_machine(const MachineOptions& options);

}  // namespace provost
