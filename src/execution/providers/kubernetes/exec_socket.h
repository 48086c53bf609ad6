// The client's end of a pod's exec: a WebSocket whose messages begin with the number of a stream.
#pragma once

#include <memory>

#include "base/http/message.h"
#include "execution/providers/ferry/ferry.h"

namespace provost {

// For the request, but for `Connection`.
http::Fields exec_handshake();

// Carries standard input and output. Whatever comes on another stream ends it.
std::unique_ptr<Wrapping> exec_wrapping();

}  // namespace provost
