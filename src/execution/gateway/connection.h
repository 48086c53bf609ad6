// One outbound connection of a sandbox, from the decision about it to its end.
//
// It is tunnelled unread wherever that is enough. Plain HTTP is always read, for its Host header;
// TLS is opened only where a rule for requests or a secret needs it.
#pragma once

#include "contract/egress.h"
#include "execution/gateway/warrant.h"

namespace provost {

// Blocks until it has ended. What goes wrong is recorded, not thrown.
void serve_connection(Warrant& warrant, const Destination& destination, Descriptor socket);

// The same for a client of the SSH agent.
void serve_agent_client(Warrant& warrant, Descriptor socket);

}  // namespace provost
