// The daemon's own HTTP requests, by the same way out as a sandbox's connections.
#pragma once

#include "execution/gateway/broker/fetch.h"
#include "execution/gateway/facilities.h"
#include "execution/gateway/leash.h"

namespace provost {

// A URL that is not the operator's is judged as at the network level `open`.
Fetched fetch(const FetchRequest& request, Facilities& facilities, Leash& leash);

// For a service of the operator's that somebody is waiting for. Returns the body, and throws unless
// a 200 reply came within five seconds.
std::string post_json(const std::string& url, const std::string& body, Facilities& facilities);

}  // namespace provost
