// Reads what an action left in its workspace. Everything there may be hostile.
#pragma once

#include "contract/collection.h"

namespace provost {

// Writes the frames of contract/collection.h to `output`, and nothing to any disk.
void collect(const CollectRequest& request, int output);

}  // namespace provost
