// The MCP channel: one call of a tool on another server, over Streamable HTTP.
//
// Trouble before `tools/call` is `not_sent`. A rejection of the request is `refused`, an error of
// the tool is `failed`, and a lost answer or a status of 5xx is `unknown`.
#pragma once

#include "contract/channel.h"
#include "execution/channels/errand.h"

namespace provost {

// Does not throw. The output is the structured content as JSON if there is any, else the text.
ChannelReply run_mcp(const McpCall& call, Errand& errand);

// Throws `invalid`. The call may hold placeholders.
void validate_mcp_call(const McpCall& call);

}  // namespace provost
