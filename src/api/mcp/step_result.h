// What a model is told about a step in a browser or on a desktop. Only ids, states and advice stand
// outside the fence, so that no word of a page does.
#pragma once

#include "api/mcp/outcome.h"

namespace provost::mcp {

inline constexpr std::size_t longest_step_output = mebibyte;

// Only text and a screenshot. Some clients show a model structured content in place of the text,
// and others both.
ToolResult step_result(const Request& request, const LiveOperation& operation,
                       const Outcome& outcome);

// The same, with the structured content that a tool with the schema of an Outcome owes.
ToolResult structured_step_result(const Request& request, const LiveOperation& operation,
                                  const Outcome& outcome);

}  // namespace provost::mcp
