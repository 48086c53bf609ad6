#include "contract/limit_events.h"

#include <algorithm>
#include <csignal>

namespace provost {

bool has_failed_by_itself(const Ending& ending) {
  return (ending.reason == EndReason::exited || ending.reason == EndReason::signaled) &&
         !ending.succeeded();
}

void blame_limit(CommandEnd& end, const LimitEvents& before, const LimitEvents& after,
                 LimitEvents& claimed) {
  Ending& ending = end.ending;
  const bool was_killed = ending.signal == SIGKILL || ending.exit_code == 128 + SIGKILL;
  const std::uint64_t known = std::max(before.out_of_memory, claimed.out_of_memory);
  if (after.out_of_memory > known && (was_killed || !end.had_neighbours)) {
    ending.reason = EndReason::memory_limit;
    claimed.out_of_memory = known + 1;
  } else if (after.refused_forks > std::max(before.refused_forks, claimed.refused_forks)) {
    ending.reason = EndReason::pids_limit;
    claimed.refused_forks = after.refused_forks;
  }
}

}  // namespace provost
