// E2B's network is open unless the client says otherwise. Here it is what policy grants, less what
// the client rules out.
#pragma once

#include <string_view>

#include "harness/e2b/egress/prospect.h"
#include "harness/e2b/egress_wish.h"

namespace provost::e2b {

inline constexpr std::string_view all_traffic = "0.0.0.0/0";

// `grants` has all else, and its limits are kept. An entry of `allowOut` of which nothing is
// granted stays as it is, for policy to deny.
NetworkPolicy narrow_network(const Prospect& prospect, const EgressWish& wish, Grants grants);

}  // namespace provost::e2b
