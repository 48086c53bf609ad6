// Passes MCP's stdio transport on to the daemon, which does all the rest.
#pragma once

#include <string>

#include "base/http/client.h"

namespace provost::cli {

// `ceiling` is the JSON of an McpCeiling.
http::Tunnel open_mcp_bridge(const std::string& ceiling);

// Returns when standard input has ended and the daemon has ended the client's work. If the daemon
// goes away, the requests that were under way get an error, and the next one connects again.
void pass_mcp_lines(const std::string& ceiling);

}  // namespace provost::cli
