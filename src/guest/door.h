// Where a remote guest takes streams. Commands can reach it too, so a stream comes in one datagram
// with the machine's key, and the guest never waits for anybody.
#pragma once

#include <string>

#include "base/descriptor.h"

namespace provost {

// Its name is in the network namespace, where nobody can remove or replace it.
Descriptor open_door();

// Empty if nobody has knocked, or without the key.
Descriptor admit_at_door(int door, const std::string& key_hash);

// Waits for a guest that is still starting. The stream ends at once if the key is wrong.
Descriptor knock_at_door(const std::string& key);

}  // namespace provost
