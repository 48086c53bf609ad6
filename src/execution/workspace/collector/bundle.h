// commits.bundle: the commits that the action made, for `git fetch` or `git pull` on the host.
#pragma once

#include "base/units.h"
#include "contract/collection.h"
#include "execution/workspace/collector/answer.h"

namespace provost {

inline constexpr std::uint64_t largest_bundle = gibibyte;

// Adds the item if a ref has moved to a commit that no ref of the base reaches. Starts git only if
// a ref has moved. If git fails, that is a warning.
void collect_bundle(const WorkspaceLayers& layers, Answer& answer);

}  // namespace provost
