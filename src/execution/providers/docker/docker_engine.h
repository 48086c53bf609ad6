// Containers of Docker or Podman, through the Engine API on a Unix socket.
#pragma once

#include <memory>

#include "execution/providers/remote/engine.h"

namespace provost {

std::unique_ptr<MachineEngine> make_engine(const DockerSettings& settings,
                                           const EngineSurroundings& around);

}  // namespace provost
