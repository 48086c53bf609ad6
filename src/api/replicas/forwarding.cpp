#include "api/replicas/forwarding.h"

#include "api/replicas/passage.h"
#include "base/elsewhere.h"
#include "base/log.h"

namespace provost {
namespace {

// A request can need two, such as one to the volumes and on from there after a take-over.
constexpr unsigned most_relays = 3;
constexpr Duration pause_before_next_pass(200);
// Beyond two leases, for the take-over itself.
constexpr Duration patience_with_take_over = std::chrono::seconds(20);

}  // namespace

http::Handler Forwarding::admit(const http::Request& request) {
  http::Handler handler;
  try {
    handler = here_(request);
  } catch (const Elsewhere&) {  // NOLINT(bugprone-empty-catch): it is asked again, with its body
  }
  return
      [this, handler = std::move(handler)](http::Exchange& exchange) { serve(exchange, handler); };
}

void Forwarding::serve(http::Exchange& exchange, http::Handler handler) {
  const auto deadline = std::chrono::steady_clock::now() + (2 * lease_) + patience_with_take_over;
  for (bool is_first = true;; is_first = false) {
    try {
      (handler ? std::exchange(handler, nullptr) : here_(exchange.request()))(exchange);
      return;
    } catch (const Elsewhere& elsewhere) {
      if (exchange.has_replied() || exchange.has_read_body() ||
          exchange.request().relays >= most_relays) {
        throw;
      }
      if (pass_on(exchange, elsewhere.replica_id(), is_first)) {
        return;
      }
      if (is_closed_ || std::chrono::steady_clock::now() > deadline) {
        throw;
      }
    }
    exchange.wait_for(-1, pause_before_next_pass);
  }
}

// False if nothing of the request has left.
bool Forwarding::pass_on(http::Exchange& exchange, const std::string& replica_id,
                         bool logs_failure) {
  const Replica replica = replicas_.find(replica_id);
  if (replica_id == replicas_.own_id() || !replica.is_present()) {
    return false;
  }
  PeerLink::Dialled dialled;
  try {
    dialled = link_.dial(replica, exchange.request());
  } catch (const Error& error) {
    if (logs_failure) {
      log_line("cannot reach the replica " + replica_id + ": " + error.what());
    }
    return false;
  }
  pass_through(exchange, dialled.socket.get(), [&] {
    const Replica present = replicas_.find(replica_id);
    return present.is_present() && present.epoch == replica.epoch;
  });
  return true;
}

}  // namespace provost
