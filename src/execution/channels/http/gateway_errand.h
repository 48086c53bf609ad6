// The Errand that leaves through the gateway's dialer, under its rules and with its broker.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "execution/channels/errand.h"
#include "execution/gateway/facilities.h"
#include "execution/gateway/network_log.h"

namespace provost {

struct ErrandTerms {
  SecretUse use;
  NetworkPolicy network;                          // where it may connect
  std::map<std::string, std::string> secret_ids;  // as the ticket binds them
  std::optional<std::uint64_t> check;
  Duration timeout;
  std::function<bool()> is_cancelled;
};

std::unique_ptr<Errand> gateway_errand(Facilities& facilities, ErrandTerms terms,
                                       NetworkRecorder& log);

}  // namespace provost
