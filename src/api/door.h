// A protocol that shares the REST API's listeners, such as MCP or the E2B API.
#pragma once

#include "base/http/server.h"

namespace provost {

// Safe to use from many threads.
class Door {
 public:
  virtual ~Door() = default;

  // Whether the request is this protocol's. It must neither block nor throw.
  virtual bool claims(const http::Head& head) const = 0;
  // See http::ServerLimits::streams_body.
  virtual bool streams_body(const http::Head& /*head*/) const { return false; }
  // See http::Router. It authenticates the caller itself.
  virtual http::Handler admit(const http::Request& request) = 0;
};

}  // namespace provost
