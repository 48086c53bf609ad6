// The daemon's own HTTP requests, by the same way out as a sandbox's connections.
#pragma once

#include "execution/gateway/broker/fetch.h"
#include "execution/gateway/facilities.h"
#include "execution/gateway/leash.h"

namespace provost {

// A URL that is not the operator's is judged as at the network level `open`.
Fetched fetch(const FetchRequest& request, Facilities& facilities, Leash& leash);

}  // namespace provost
