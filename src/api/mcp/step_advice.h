// What a model can do after a step in a browser or on a desktop that has ended.
#pragma once

#include <optional>
#include <string>

#include "contract/observation.h"

namespace provost::mcp {

// It has no text that a page has chosen, not even a host's name.
std::optional<std::string> advice_on_step(const Observation& observation);

}  // namespace provost::mcp
