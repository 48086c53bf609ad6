// Which protocols an HTTP/1 connection may switch to.
#pragma once

#include <cstdint>

#include "base/http/message.h"

namespace provost {

struct UpgradeOffer {
  bool has_websocket = false;
  bool has_other = false;

  bool is_made() const { return has_websocket || has_other; }
};

// Takes out of a request the protocols that may not be offered, and returns what is left. h2c is
// never left, since the requests inside it would pass the guard by.
UpgradeOffer restrict_upgrade(http::Fields& request, bool allows_other_protocols);

enum class UpgradeChoice : std::uint8_t { not_offered, websocket, other };

// What a 101 reply switches to.
UpgradeChoice upgrade_choice(const UpgradeOffer& offer, const http::Fields& reply);

}  // namespace provost
