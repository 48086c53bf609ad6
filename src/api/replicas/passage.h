// One request on its way to another replica, and all that this one sends back, byte for byte.
#pragma once

#include <functional>

#include "base/http/exchange.h"

namespace provost {

// Nothing of the request's body may have been read. It ends the client's connection, and throws
// ConnectionLost if the replica fails, as the client would have found it itself. `is_still_there`
// is asked after each second of silence.
void pass_through(http::Exchange& exchange, int replica,
                  const std::function<bool()>& is_still_there);

}  // namespace provost
