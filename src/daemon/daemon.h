// The daemon's life: take the home, recover, serve, and stop in order.
#pragma once

#include <functional>

#include "base/home.h"
#include "contract/store_move.h"

namespace provost {

// Returns after TERM or INT, a stop request, or the removal of its socket. Call it before any
// thread is started.
void serve(const Home& home, const std::function<void()>& on_ready);

// To where its config says. Throws if a daemon is running there.
StoreMove move_store_of(const Home& home);

}  // namespace provost
