#include "cli/exit_code.h"

#include <algorithm>

namespace provost::cli {
namespace {

int commands_own(const Observation& observation) {
  if (!observation.result) {
    return exit_could_not;
  }
  const Ending& ending = observation.result->ending;
  return ending.signal ? 128 + *ending.signal : ending.exit_code.value_or(exit_could_not);
}

int for_completed(const Observation& observation) {
  if (observation.result && observation.result->ending.reason == EndReason::timeout) {
    return exit_timeout;
  }
  const auto& [page, desktop, held] = observation.screen;
  if (page && !page->refused && commands_own(observation) != 0 &&
      std::ranges::count(held, name_of(OperationState::denied), &HeldRequest::state) > 0) {
    return exit_denied;
  }
  switch (observation.verdict) {
    case Verdict::verified:
      return 0;
    case Verdict::failed:
      return exit_check_failed;
    case Verdict::inconclusive:
      return exit_cannot_tell;
    case Verdict::unverified:
      break;
  }
  // A completed operation has a reason only if its files were not saved, which 0 would hide.
  // It has no result if it ran no command.
  const int own = observation.result ? commands_own(observation) : 0;
  return own == 0 && observation.reason ? exit_could_not : own;
}

int for_cancelled(const Observation& observation) {
  // Where checks were declared, 0 promises that they passed.
  const bool had_checks = observation.verdict != Verdict::unverified || !observation.checks.empty();
  const int own = commands_own(observation);
  return own == 0 && had_checks ? exit_could_not : own;
}

}  // namespace

int exit_code_for(const Observation& observation) {
  switch (observation.state) {
    case OperationState::denied:
      return exit_denied;
    case OperationState::awaiting_approval:
      return exit_awaiting_approval;
    case OperationState::completed:
      return for_completed(observation);
    case OperationState::cancelled:
      return for_cancelled(observation);
    case OperationState::not_executed:
    case OperationState::compensated:
      return exit_could_not;
    case OperationState::authorized:
    case OperationState::running:
    case OperationState::cancelling:
    case OperationState::unknown:
    case OperationState::needs_human:
      break;
  }
  return exit_cannot_tell;
}

}  // namespace provost::cli
