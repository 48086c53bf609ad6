// Which ports of a living environment the host can reach.
#pragma once

#include "harness/living/resident.h"

namespace provost {

struct LivingParts;

// Listens for `publish` and stores the result; closes all other ports. One that is in the record
// keeps its host port, unless another is asked for. `meanwhile` is called once all can be had. If
// either throws, no port has changed.
void publish_ports(LivingParts& parts, const Turn& turn, const std::vector<std::string>& publish,
                   const std::function<void()>& meanwhile = {});

// For a later daemon. A port that it cannot have is named in the record's `problem`.
void restore_ports(LivingParts& parts, const Turn& turn);

}  // namespace provost
