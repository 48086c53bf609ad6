// Measures what the environment's commands use, from a process of Provost's own.
#pragma once

#include "contract/guest_protocol.h"
#include "contract/resource_sample.h"

namespace provost {

// Watches the processors for a fifth of a second.
ResourceSample sample_resources(const GuestSettings& settings);

}  // namespace provost
