// Both sides of contract/mirror_protocol.h.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "contract/mirror_protocol.h"

namespace provost {

// Takes whole frames.
using MirrorSink = std::function<void(std::string_view frames)>;

// Nothing else may write to the folders meanwhile. `output` is empty for only the next index.
// Returns the disk space of what differed.
std::uint64_t send_mirror(const MirrorRequest& request, const MirrorSink& output);

// Throws, and leaves the folders half changed, if the input is cut short or makes no sense.
void receive_mirror(const MirrorRequest& request, int input);

// Program::mirror, on the standard descriptors.
void run_mirror(std::string_view request);

}  // namespace provost
