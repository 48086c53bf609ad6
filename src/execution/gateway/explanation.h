// What the gateway would do with one destination, worked out without touching the network.
#pragma once

#include "contract/network_report.h"
#include "execution/gateway/facilities.h"

namespace provost {

// `text` is '[METHOD ]HOST[:PORT][/PATH]', where HOST may start with http:// or https://.
DestinationAnswer explain_destination(Facilities& facilities, const std::string& tenant,
                                      const Grants& grants, const std::string& text);

}  // namespace provost
