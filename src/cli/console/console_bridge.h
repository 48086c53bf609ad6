// Passes a browser's requests on to the daemon, as the caller of the CLI. The browser never holds
// the caller's token, and the owner needs none. Each connection carries one request.
#pragma once

#include "cli/console/console_keys.h"

namespace provost::cli {

// Answers the connection, also with a refusal. Throws only if the browser has left.
void bridge_browser(int socket, ConsoleKeys& keys);

}  // namespace provost::cli
