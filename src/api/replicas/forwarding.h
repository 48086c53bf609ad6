// Lets any replica answer any request: one whose handling throws Elsewhere is passed on. While that
// replica cannot be reached, the request is tried here again, since a take-over may have moved what
// it is about.
#pragma once

#include <atomic>

#include "api/replicas/peer_link.h"
#include "control/replicas/replicas.h"

namespace provost {

struct ForwardingOptions {
  PeerLinkOptions link;
  const Replicas& replicas;
  Duration lease{};
};

class Forwarding {
 public:
  Forwarding(http::Server& server, ForwardingOptions options, http::Router here)
      : replicas_(options.replicas),
        lease_(options.lease),
        here_(std::move(here)),
        link_(server, std::move(options.link)) {}

  // An http::Router.
  http::Handler admit(const http::Request& request);
  // Those that wait for a take-over are refused.
  void close() { is_closed_ = true; }

 private:
  void serve(http::Exchange& exchange, http::Handler handler);
  bool pass_on(http::Exchange& exchange, const std::string& replica_id, bool logs_failure);

  const Replicas& replicas_;
  const Duration lease_;
  const http::Router here_;
  std::atomic<bool> is_closed_ = false;
  PeerLink link_;
};

}  // namespace provost
