// How a replay is kept from repeating an outside effect: it gets only the reading part of each
// grant.
#pragma once

#include <string>
#include <vector>

#include "contract/grants.h"
#include "contract/network_event.h"

namespace provost {

// Each rule is narrowed to plain GET and HEAD, which also refuses other protocols, and SSH keys are
// left out. The level `open` becomes the same for the hosts that `earlier` reached.
Grants reading_only(Grants grants, const std::vector<NetworkEvent>& earlier = {});

// Whether it got through and was not seen to only read.
bool may_have_written(const NetworkEvent& event);

// As in "POST api.test:443/orders" or "a connection to db.test:5432".
std::string describe_event(const NetworkEvent& event);

}  // namespace provost
