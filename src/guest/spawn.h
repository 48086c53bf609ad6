#pragma once

#include <sys/types.h>

#include <array>
#include <functional>

#include "contract/guest_protocol.h"

namespace provost {

// Starts the command's main process, in a session of its own, on these standard descriptors. If
// the program cannot be run, the process says why on its standard error and exits as a shell
// would: 127 if it is not found, else 126. If it does not get as far as trying, it says why on
// `start_failures`, which no program inherits. It calls `prepare` while it still has the guest's
// descriptors and privileges.
pid_t spawn(const Command& command, const GuestSettings& settings,
            const std::array<int, 3>& standard_descriptors, int start_failures,
            const std::function<void()>& prepare);

}  // namespace provost
