// The steps by which a provider is left.
#pragma once

#include "harness/providers/providers.h"

namespace provost {

struct ExitDrill {
  Services& services;
  Harness& harness;
  Reruns& reruns;
  Providers& providers;
  const Identity& caller;
  const std::string& provider;
  const ExitRequest& request;
  const ReplayWatcher& watcher;
};

// A step that fails keeps no later one from being tried, except that the provider is cut off only
// once nothing is left there.
ExitInventory run_exit_drill(const ExitDrill& drill);

}  // namespace provost
