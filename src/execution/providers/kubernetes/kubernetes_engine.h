// Pods, through the API server.
#pragma once

#include <memory>

#include "execution/providers/remote/engine.h"

namespace provost {

std::unique_ptr<MachineEngine> make_engine(const KubernetesSettings& settings,
                                           const EngineSurroundings& around);

}  // namespace provost
