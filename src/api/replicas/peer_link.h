// Connections between replicas. Each is TLS to the very certificate that the database has for the
// other, and begins with a greeting that only holders of the replicas' key can make. What follows
// is a client's HTTP, from a peer that the greeting vouches for.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/http/server.h"
#include "base/tls/acceptor.h"
#include "base/tls/connector.h"
#include "base/worker_pool.h"
#include "contract/replica.h"
#include "control/secrets/sealing_key.h"

namespace provost {

struct PeerLinkOptions {
  Descriptor listener;           // already listening
  std::string certificate_file;  // with its key, for the name `replica_id`
  std::string replica_id;
  SealingKey key;
};

class PeerLink {
 public:
  // Adds its listener to the server.
  PeerLink(http::Server& server, PeerLinkOptions options);

  struct Dialled {
    std::shared_ptr<tls::Connector> connector;  // the socket ends with it
    Descriptor socket;
  };
  // For one request. Throws if the replica cannot be reached.
  Dialled dial(const Replica& replica, const http::Request& request);

 private:
  void await_greeting(Descriptor connection);
  void take_greeting(Descriptor connection);
  std::string greeting(const std::string& to, bool is_owner, unsigned relays) const;

  http::Server& server_;
  const std::string replica_id_;
  const SealingKey key_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<tls::Connector>> connectors_;  // by certificate
  std::atomic<std::size_t> ungreeted_ = 0;
  WorkerPool workers_;
  tls::Acceptor acceptor_;  // starts workers, so it ends first
};

}  // namespace provost
