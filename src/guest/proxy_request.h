// Where nothing can be redirected, clients name their destination as they would to an HTTP proxy.
#pragma once

#include <optional>

#include "contract/egress.h"

namespace provost {

// Looks at what the client has sent, without waiting. It takes and answers the head of a CONNECT,
// and leaves any other request as it is. Nothing if no whole head with a destination is there.
std::optional<Destination> take_proxy_request(int client);

}  // namespace provost
