// What the verifier may read and run for one operation.
#pragma once

#include "contract/operation.h"
#include "harness/operation_network.h"
#include "harness/services.h"
#include "verifier/world.h"

namespace provost {

class CheckWorld : public World {
 public:
  // `action` is how the action was run; the caller's checks have its variables and folder.
  // They also have the devices of `spec`, whose slots the action's environment lends them.
  CheckWorld(Services& services, const Operation& operation, const EnvironmentSpec& spec,
             const Command& action, Interrupts& interrupts, OperationNetwork& network)
      : services_(services),
        operation_(operation),
        spec_(spec),
        action_(action),
        interrupts_(interrupts),
        network_(network) {}

  Descriptor open(const Artifact& artifact) override;
  std::unique_ptr<CheckSite> fresh_site(const CommandCheck& check,
                                        std::size_t check_number) override;

 private:
  class Site;

  Services& services_;
  const Operation& operation_;
  const EnvironmentSpec& spec_;
  const Command& action_;
  Interrupts& interrupts_;
  OperationNetwork& network_;
};

}  // namespace provost
