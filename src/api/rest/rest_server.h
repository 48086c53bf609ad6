// The REST API, on the daemon's Unix socket and, if the operator asks, on a TCP address.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/door.h"
#include "api/replicas/forwarding.h"
#include "api/rest/backend.h"
#include "base/descriptor.h"
#include "base/tls/acceptor.h"

namespace provost {

struct RestOptions {
  Descriptor unix_listener;                  // already listening
  std::optional<std::string> listen;         // HOST:PORT; port 0 takes a free one
  std::optional<tls::CertificateFiles> tls;  // for `listen`
  // Called on a worker thread when the owner asks the daemon to stop. It must not block.
  std::function<void()> request_stop;
  // The first that claims a request gets it. They must outlive the server.
  std::vector<Door*> doors;
  std::optional<ForwardingOptions> forwarding;  // for a replica
};

// To stop in order, call stop_accepting(), then Harness::shut_down(), then stop(). Clients that
// wait for an operation are then told how it ended.
class RestServer {
 public:
  // Binds `listen`, and throws if it cannot.
  RestServer(rest::Backend backend, RestOptions options);
  RestServer(const RestServer&) = delete;
  RestServer& operator=(const RestServer&) = delete;
  // Waits for the requests that are still being handled. run() must have returned.
  ~RestServer();

  // Serves until stop().
  void run();

  // Both are safe to call from any thread, and before run().
  void stop_accepting();
  // Replies that are under way get a second to finish; then every connection is cut.
  void stop();

  // As in "https://127.0.0.1:7420". Nothing without `listen`.
  std::optional<std::string> url() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace provost
