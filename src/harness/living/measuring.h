// Asks a living environment's guest what its commands use.
#pragma once

#include "contract/resource_sample.h"
#include "harness/living/visit.h"

namespace provost {

// The figures come from inside, so they are for showing and never for deciding.
ResourceSample take_sample(const Visit& visit);

}  // namespace provost
