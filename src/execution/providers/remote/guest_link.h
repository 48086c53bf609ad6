// The daemon's way to a remote guest: a stream that a ferry feeds.
#pragma once

#include <optional>

#include "execution/providers/guest_connection.h"
#include "execution/providers/remote/engine.h"
#include "execution/providers/stream_watcher.h"

namespace provost {

struct GuestLink {
  Descriptor stream;
  // Otherwise it runs nothing, and has said `ready`, which is yet to be read.
  bool is_living = false;
};

// Returns once the guest has spoken. The watcher turns the ferry until either end closes.
GuestLink link_to_guest(FerryLink link, const Machine& machine, StreamWatcher& watcher,
                        Duration patience);

// Returns when the guest has said that no other process is left. The stream is then ready for a
// plan.
GuestStream stand_down(GuestLink link, Duration patience);

GuestConnection set_up_guest(GuestStream idle, const RemotePlan& plan, Duration patience);

}  // namespace provost
