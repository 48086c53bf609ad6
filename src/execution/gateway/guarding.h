// Whether a connection leads to a server that the tenant's capabilities act on, under whatever
// name.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "contract/action.h"
#include "execution/gateway/facilities.h"
#include "execution/gateway/gateway.h"
#include "execution/gateway/leash.h"
#include "execution/gateway/relay/relay.h"

namespace provost {

struct Guarding {
  // The connection's own name, then the guarded ones that share its address. Empty: not guarded.
  std::vector<http::HostPort> servers;
  bool is_strict = false;  // nothing passes unread, and other writes are not let through
  bool is_own = false;     // the sender is the browser or desktop of a capability that guards it

  bool is_on() const { return !servers.empty(); }
};

// A capability's own sandbox is not guarded against, on a server that it guards as strictly as any.
// With an `own_catcher`, those of its requests are still held that some route describes.
// `addresses` are those that the connection may go to. Throws Denied if it cannot tell.
Guarding guarding_of(const Host& host, std::uint16_t port, const std::vector<IpAddress>& addresses,
                     const SessionTerms& terms, const PolicyEdition& edition,
                     Facilities& facilities, Leash& leash);

// A request that the gateway does not pass on, but proposes as an operation of its own.
struct Catch {
  SecretUse use;
  NetworkPolicy network;
  CallAction action;
  // As it is to be sent, with its credentials.
  http::Fields fields;
  std::string url;
  std::string body;
  bool is_from_page = false;  // its environment is one where a browser may run
  bool is_to_own_server = false;

  // Returns when the descriptor is readable. Throws if the client has left, or its grants ended.
  std::function<void(int descriptor)> wait_for;
  // For any thread, but only while the Catcher has not returned.
  std::function<bool()> is_client_there;
};

struct CatchOutcome {
  HttpRefusal reply;
  NetworkRuling ruling;  // allowed if it may have been sent
};

}  // namespace provost
