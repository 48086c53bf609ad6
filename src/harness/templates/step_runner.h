// Runs a build step as an operation, and keeps what it changed in the system as a layer.
#pragma once

#include <string>

#include "contract/image_store.h"
#include "harness/harness.h"
#include "harness/services.h"
#include "harness/templates/progress.h"

namespace provost {

// `task` has the one step. Throws, and keeps nothing, unless that succeeds. Returns the layer's
// size.
std::uint64_t run_into_layer(Services& services, Harness& harness, const Identity& caller,
                             Task task, const std::string& layer_key, TmpFolder tmp,
                             const Progress& progress);

}  // namespace provost
