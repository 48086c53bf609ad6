// A request while it is being answered, with all that its handler may use.
#pragma once

#include <exception>
#include <functional>
#include <string>

#include "api/mcp/client.h"
#include "api/mcp/json_rpc.h"

namespace provost::mcp {

// The way back to a client. Both methods throw http::ConnectionLost once it is gone.
class Outlet {
 public:
  virtual ~Outlet() = default;

  virtual void notify(const json::object& message) = 0;
  // Called about once a second while a request waits.
  virtual void keep_alive() {}
};

// The client has cancelled the request, or has left. Nothing is sent in reply.
class Abandoned : public std::exception {};

// Authenticates the client once more, and gives the identity that the model acts as.
using Identify = std::function<Identity()>;

class Request {
 public:
  Request(Client& client, const Message& message, const Pending& pending, Outlet& outlet,
          Identify identify);

  Client& client() const { return client_; }
  const Backend& backend() const { return client_.backend(); }
  const McpCeiling& ceiling() const { return client_.assignment().ceiling; }
  const Message& message() const { return message_; }
  const Identity& agent() const { return agent_; }
  void identify_again() { agent_ = identify_(); }

  // For a request that was abandoned. True if only its stream was lost, which in a session is no
  // cancellation: the client can still send one, or find the operation again.
  bool leave_running(const LiveOperation& operation) const;

  // All of these throw Abandoned.

  void notify(const json::object& message);
  // Until `descriptor` is readable, for a second at most, and not beyond the deadline.
  void wait(int descriptor, Clock::time_point deadline);
  // At most once a second, shows the client that the request is alive. If it has asked for
  // progress, it gets the status.
  void report(const std::function<std::string()>& status);

 private:
  Client& client_;
  const Message& message_;
  const Pending& pending_;
  Outlet& outlet_;
  Identify identify_;
  Identity agent_;
  Clock::time_point next_report_ = Clock::now();
  std::uint64_t reports_ = 0;
};

}  // namespace provost::mcp
