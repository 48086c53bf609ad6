// An outpost as the harness uses it.
#pragma once

#include <memory>

#include "execution/providers/remote/outpost.h"

namespace provost {

// With `is_kept`, it has run before, and gets a machine only if a command needs one.
std::unique_ptr<Environment> remote_environment(std::shared_ptr<Outpost> outpost,
                                                const EnvironmentSpec& spec,
                                                const std::optional<NetworkSetUp>& network,
                                                bool is_kept);

std::unique_ptr<LivingEnvironment> remote_living_environment(
    std::shared_ptr<Outpost> outpost, std::shared_ptr<LivingConnection> guest);

}  // namespace provost
