// A request that has been authenticated and routed, with all that its handler may use.
#pragma once

#include <string>

#include "api/rest/backend.h"
#include "api/rest/query.h"
#include "base/http/exchange.h"
#include "contract/json.h"
#include "harness/harness.h"

namespace provost::rest {

struct Call {
  const Backend& backend;
  http::Exchange& exchange;
  const Identity& caller;  // belongs to no tenant on a route that is open to anybody
  const std::string& id;   // from the path
  const Query& query;

  // Strictly: an unknown key is an error.
  template <class Value>
  Value body() const {
    return from_json_text<Value>(exchange.request().body, "the request", Keys::strict);
  }

  template <class Value>
  void reply(const Value& value, int status = 200) const {
    reply_json(to_json(value), status);
  }
  void reply_json(const json::value& value, int status = 200) const;

  // Gives up, with ConnectionLost, if the client leaves. The operation goes on.
  void await_end(LiveOperation& operation) const;

  // Waits for the end, and replies with the observation. For an operation that is parked for an
  // approval it replies 202 at once, unless the query has `wait_for_approval`.
  void reply_with_outcome(LiveOperation& operation) const;
  // Nothing unless it is waiting for an approval.
  std::optional<Observation> observe_if_parked(const LiveOperation& operation) const;

  // What the caller is told about the operation as it is now.
  Observation observe_now(const LiveOperation& operation) const;
};

}  // namespace provost::rest
