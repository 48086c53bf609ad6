// Who sent a request.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "base/http/exchange.h"
#include "contract/identity.h"

namespace provost::rest {

using TokenLookup = std::function<std::optional<Identity>(std::string_view token)>;

// The holder of the bearer token. With no Authorization field at all, the owner if the request
// came over the Unix socket from this process's own uid. Otherwise throws a Problem with 401.
Identity authenticate(const http::Request& request, const TokenLookup& find_holder);

}  // namespace provost::rest
