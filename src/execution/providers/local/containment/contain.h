// Turns a process that was just cloned into new namespaces into a contained guest.
#pragma once

#include "base/descriptor.h"
#include "contract/guest_protocol.h"
#include "execution/providers/local/containment/capture.h"

namespace provost {

struct Containment {
  GuestSettings settings;
  Descriptor renames;  // seccomp notifications, if the workspace is an overlay
  Capture capture;
  Descriptor ssh_agent;  // listening, if the sandbox has a network
  // Of a remote guest: where relays knock, and the hash of the key that they must have.
  Descriptor door;
  std::string key_hash;
};

// Reads the plan from the socket and follows it. Throws if any step fails; the process must
// then end without running anything.
Containment contain(int socket);

}  // namespace provost
