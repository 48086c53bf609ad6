// Puts a command's failure down to a limit of its environment's cgroup.
#pragma once

#include <cstdint>

#include "contract/guest_protocol.h"

namespace provost {

struct LimitEvents {
  std::uint64_t out_of_memory = 0;
  std::uint64_t refused_forks = 0;
};

// A limit that a command met and got over is not why it ended.
bool has_failed_by_itself(const Ending& ending);

// The counters are the whole environment's. Among neighbours, running out of memory is put down to
// a command that was killed, and refused forks to the first that fails afterwards. `claimed` counts
// those that have been put down to a command.
void blame_limit(CommandEnd& end, const LimitEvents& before, const LimitEvents& after,
                 LimitEvents& claimed);

}  // namespace provost
