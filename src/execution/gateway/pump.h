// Moves a connection's bytes until it ends. Both functions return true if it ended in order, and
// false if a side should be reset.
#pragma once

#include <functional>

#include "execution/gateway/relay/relay.h"
#include "execution/gateway/wire.h"

namespace provost {

// Unread, through the kernel alone.
bool tunnel(SocketWire& client, SocketWire& server, Leash& leash);

// Through a relay. With no `server` yet, `dial` is called once there is something to send it.
bool pump(Wire& client, Relay& relay, Wire* server, Leash& leash,
          const std::function<Wire&()>& dial = {});

}  // namespace provost
