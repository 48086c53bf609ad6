// Sandboxes of any service that speaks the E2B API. The guest is uploaded, and lodges there.
#pragma once

#include <memory>

#include "execution/providers/remote/engine.h"

namespace provost {

std::unique_ptr<MachineEngine> make_engine(const HostedSettings& settings,
                                           const EngineSurroundings& around);

}  // namespace provost
