// MCP's stdio transport, as `provost mcp` passes it on: one message on each line.
#pragma once

#include "api/mcp/request.h"
#include "base/http/exchange.h"

namespace provost::mcp {

// Serves the connection until its input ends, and then closes the client.
void serve_lines(const http::Exchange::Upgraded& connection, Client& client,
                 const Identify& identify);

}  // namespace provost::mcp
