// Hands a request to its channel, on behalf of one operation.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "contract/capability.h"
#include "contract/operation.h"
#include "execution/channels/http/gateway_errand.h"
#include "harness/services.h"

namespace provost {

struct Commission {
  std::string capability;  // whose definition has the request; empty: the caller wrote it
  std::optional<std::uint64_t> check;
  Duration timeout = std::chrono::seconds(30);
  std::function<bool()> is_cancelled;
};

class Courier {
 public:
  // Takes the ticket so that no path without a checked one compiles.
  Courier(Services& services, const CheckedTicket& /*ticket*/, const Operation& operation,
          const Resolution& resolution, NetworkRecorder& log)
      : services_(services), operation_(operation), resolution_(resolution), log_(log) {}

  // For http, sql, ssh and mcp. Does not throw. Secrets in the reply are not masked yet.
  ChannelReply send(const ChannelRequest& request, const Commission& commission) const;
  // The same for a query, with secrets masked.
  ChannelReply read(const ChannelRequest& request, const Commission& commission) const;

  // For a request that a sandbox has made under these grants.
  HttpAnswer pass_on(const HttpMessage& message, const NetworkPolicy& network,
                     const Commission& commission) const;

 private:
  std::unique_ptr<Errand> errand_for(NetworkPolicy network, const Commission& commission) const;

  Services& services_;
  const Operation& operation_;
  const Resolution& resolution_;
  NetworkRecorder& log_;
};

// Sleeps, unless an interrupt comes. False if the operation has been asked to end.
bool pause_unless_interrupted(Interrupts& interrupts, Duration time);

}  // namespace provost
