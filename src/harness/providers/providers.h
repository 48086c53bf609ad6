// Looking at providers, and changing whether they are used.
#pragma once

#include <string>
#include <vector>

#include "contract/provider_descriptor.h"
#include "contract/provider_exit.h"

namespace provost {

class Harness;
class Reruns;
struct Identity;
struct ReplayWatcher;
struct Services;

// Providers serve all tenants, so all but the list is for the owner alone.
class Providers {
 public:
  Providers(Services& services, Harness& harness, Reruns& reruns)
      : services_(services), harness_(harness), reruns_(reruns) {}

  std::vector<ProviderDescriptor> list(const Identity& caller) const;
  ProviderDescriptor show(const Identity& caller, const std::string& provider) const;
  ProviderDescriptor set_state(const Identity& caller, const std::string& provider,
                               ProviderState state);

  // Takes every step that it can. Safe to repeat.
  ExitReport leave(const Identity& caller, const std::string& provider, const ExitRequest& request,
                   const ReplayWatcher& watcher);

 private:
  Services& services_;
  Harness& harness_;
  Reruns& reruns_;
};

}  // namespace provost
