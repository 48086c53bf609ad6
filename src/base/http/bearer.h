// The credentials of a request, wherever its client can put them.
#pragma once

#include <optional>
#include <string>

#include "base/http/message.h"

namespace provost::http {

// The value of `Authorization`, or else "Bearer TOKEN" for a token among a WebSocket's protocols.
std::optional<std::string> credentials_of(const Head& request);

}  // namespace provost::http
