// The daemon's life: take the home, recover, serve, and stop in order.
#pragma once

#include <functional>

#include "base/home.h"

namespace provost {

// Returns after TERM or INT, a stop request, or the removal of its socket. Call it before any
// thread is started.
void serve(const Home& home, const std::function<void()>& on_ready);

}  // namespace provost
