// An HTTP/1.1 server. One thread accepts connections and reads requests, so an idle or slow client
// holds no thread. A complete request is answered by blocking code on a worker thread.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "base/descriptor.h"
#include "base/http/exchange.h"
#include "base/units.h"

namespace provost::http {

inline constexpr std::size_t largest_request_body = 16 * mebibyte;

struct ServerLimits {
  std::size_t body = largest_request_body;
  // For each listener, so that strangers on one cannot lock the owner out of another.
  std::size_t connections = 2048;
  Duration read_patience = std::chrono::seconds(60);   // for all of a head; for more of a body
  Duration write_patience = std::chrono::minutes(10);  // for the client to take more of a reply
  Duration stop_patience = std::chrono::seconds(1);    // for replies that are under way
  // Whether a request's handler reads the body itself, with Exchange::read_body(), and limits it.
  std::function<bool(const Head&)> streams_body;
};

// What either of these throws is sent to the client as a Problem. Both run on worker threads.
using Handler = std::function<void(Exchange&)>;
// Sees a request before its body is waited for, so a stranger cannot make the server hold one.
using Router = std::function<Handler(const Request&)>;

class Server {
 public:
  explicit Server(Router router, ServerLimits limits = {});
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  // Waits for every handler. run() must have returned.
  ~Server();

  // Takes a Unix or TCP socket that is already listening. Call before run().
  void add_listener(Descriptor listener);

  // The same, but its connections go to `unwrap`, which must not block.
  void add_listener(Descriptor listener, std::function<void(Descriptor)> unwrap);
  // Serves what one of those turned out to carry. Its peer is a stranger, whatever kind of socket
  // it is. Safe to call from any thread.
  void adopt(Descriptor connection);
  // The same for one that another server passes on, and whose peer that server vouches for.
  void adopt(Descriptor connection, std::optional<uid_t> peer_uid, unsigned relays);

  // Serves until stop(). Then gives handlers `stop_patience`, and cuts every connection.
  void run();

  // Both are safe to call from any thread, and before run().
  void stop_accepting();
  void stop();
  // After run() has returned.
  void wait_for_handlers();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace provost::http
