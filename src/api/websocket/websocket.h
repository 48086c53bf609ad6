// The server's end of a WebSocket that carries text. One thread serves both directions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/http/exchange.h"

namespace provost::websocket {

// What the client talks to. No method may block.
class Party {
 public:
  virtual ~Party() = default;

  // One of these wakes when an answer below may have changed.
  virtual std::vector<const Wakeup*> wakeups() const = 0;

  virtual bool has_room() const = 0;
  virtual void take(std::string message) = 0;
  virtual std::optional<std::string> next() = 0;
  // Once it has ended: the reason, for the client.
  virtual std::optional<std::string> farewell() const = 0;
};

// Throws `invalid` unless the request asks for a WebSocket.
void require_handshake(const http::Head& request);

// Answers the handshake, adding `fields`, and returns when either side has ended.
void serve(http::Exchange& exchange, const http::Fields& fields, std::size_t largest_message,
           Party& party);

}  // namespace provost::websocket
