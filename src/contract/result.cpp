#include "contract/result.h"

namespace provost {

std::string describe_ending(const Ending& ending) {
  switch (ending.reason) {
    case EndReason::exited:
      return "exit " + std::to_string(ending.exit_code.value_or(0));
    case EndReason::signaled:
      return "signal " + std::to_string(ending.signal.value_or(0));
    case EndReason::timeout:
      return "timeout";
    case EndReason::cancelled:
      return "cancelled";
    case EndReason::memory_limit:
      return "memory limit reached";
    case EndReason::disk_limit:
      return "disk limit reached";
    case EndReason::pids_limit:
      return "process limit reached";
    case EndReason::output_limit:
      return "output limit reached";
  }
  return "ended";
}

}  // namespace provost
