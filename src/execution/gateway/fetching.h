// The daemon's own HTTP requests, by the same way out as a sandbox's connections.
#pragma once

#include "execution/gateway/broker/fetch.h"
#include "execution/gateway/dialer.h"
#include "execution/gateway/facilities.h"
#include "execution/gateway/leash.h"

namespace provost {

// A server that is not the operator's is judged as at the network level `open`.
Route route_for_own_request(const Host& host, std::uint16_t port, bool is_operators,
                            Facilities& facilities, Leash& leash);

Fetched fetch(const FetchRequest& request, Facilities& facilities, Leash& leash);

// For a service of the operator's that somebody is waiting for. Returns the body, and throws unless
// a 200 reply came within five seconds.
std::string post_json(const std::string& url, const std::string& body, Facilities& facilities);

}  // namespace provost
