// QEMU's `microvm` machines. Each QEMU runs in a local sandbox that has the machine's name, and is
// reached on that sandbox's loopback interface.
#pragma once

#include <memory>

#include "execution/providers/remote/engine.h"

namespace provost {

std::unique_ptr<MachineEngine> make_engine(const MicroVmSettings& settings,
                                           const EngineSurroundings& around);

}  // namespace provost
