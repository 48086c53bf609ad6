// MCP's Streamable HTTP transport, with sessions and without.
#pragma once

#include "api/mcp/http_clients.h"
#include "base/http/exchange.h"

namespace provost::mcp {

// Answers a POST, a GET or a DELETE.
void serve_http(http::Exchange& exchange, HttpClients& clients, const Visitor& visitor);

}  // namespace provost::mcp
