// A request of a sandbox on its way through the chain, shared by the connection that holds it and
// the operation that sends it.
#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "contract/grants.h"
#include "execution/channels/errand.h"

namespace provost {

class Dispatcher;
struct Catch;
struct CatchOutcome;

struct Caught {
  HttpMessage message;
  NetworkPolicy network;
  bool is_from_page = false;

  std::mutex mutex;                       // guards the rest
  std::function<bool()> is_client_there;  // empty once it has left
  std::optional<HttpAnswer> answer;
};

// Proposes the request, and waits for as long as its client does.
CatchOutcome carry_out_caught(Dispatcher& dispatcher, const Catch& caught);

// For a request of a page that was sent as a part of this operation.
CatchOutcome outcome_for_page(HttpAnswer answer, const Operation& operation, Services& services);

}  // namespace provost
