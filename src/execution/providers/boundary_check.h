// Has a guest try what its commands must not be able to do.
#pragma once

#include <string>
#include <vector>

#include "contract/provider.h"

namespace provost {

// Throws, naming the claim that does not hold. See `boundary_probe` for `forbidden`.
void require_confinement(Environment& environment, bool is_in_image,
                         const std::vector<std::string>& forbidden);

}  // namespace provost
