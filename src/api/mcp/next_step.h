// What a model is told that it can do, after whatever was not a plain success.
#pragma once

#include <optional>
#include <string>

#include "contract/mcp_bridge.h"
#include "contract/observation.h"

namespace provost::mcp {

// The middle of a sentence, which goes on with what to do after the yes.
std::string advice_on_approval(const std::string& approval_id);

std::optional<std::string> next_step_after(const Operation& operation,
                                           const Observation& observation,
                                           const McpCeiling& ceiling,
                                           const std::optional<std::string>& approval_at_gateway);

}  // namespace provost::mcp
