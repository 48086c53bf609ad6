// One request to a port of a sandbox, and its reply. Both bodies stream, at the same time. The
// reply is parsed and framed anew, so nothing inside can answer a later request of the connection.
#pragma once

#include "base/http/exchange.h"

namespace provost::e2b {

struct PreviewLink;

// After a 101, it passes bytes both ways until they end. Throws a Problem if there is no reply, and
// ConnectionLost if one is cut short.
void relay_request(http::Exchange& exchange, const PreviewLink& link);

}  // namespace provost::e2b
