// The cgroup that an engine has put a remote guest in.
#pragma once

#include "contract/limit_events.h"

namespace provost {

// All zero where the guest cannot see it.
LimitEvents count_limit_events();

}  // namespace provost
