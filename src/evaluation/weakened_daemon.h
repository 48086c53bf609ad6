// provost-eval as the daemon of an ablated arm.
#pragma once

#include "base/descriptor.h"

namespace provost::evaluation {

// Serves until it is told to stop. Throws `forbidden` for any home but a new one that the runner
// has made for it. `ready` is told "ready", or why not.
void serve_weakened(Descriptor ready);

}  // namespace provost::evaluation
