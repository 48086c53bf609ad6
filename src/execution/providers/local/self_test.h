#pragma once

#include <vector>

#include "contract/provider.h"
#include "execution/providers/local/local_host.h"

namespace provost {

// Starts a real sandbox on a folder of its own, and reports what is seen from inside.
std::vector<Finding> test_local_provider(Provider& provider, const LocalHost& host);

}  // namespace provost
