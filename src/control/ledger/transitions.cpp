#include "control/ledger/transitions.h"

#include <algorithm>
#include <initializer_list>

namespace provost {
namespace {

bool is_one_of(OperationState state, std::initializer_list<OperationState> states) {
  return std::ranges::find(states, state) != states.end();
}

}  // namespace

bool is_initial(OperationState state) {
  using enum OperationState;
  return is_one_of(state, {denied, awaiting_approval, authorized, not_executed});
}

bool is_legal_transition(OperationState from, OperationState to) {
  using enum OperationState;
  switch (from) {
    case awaiting_approval:
      return is_one_of(to, {authorized, denied, not_executed, cancelled});
    case authorized:
      return is_one_of(to, {running, not_executed, cancelled, needs_human});
    case running:
      return is_one_of(to, {completed, not_executed, cancelling, cancelled, unknown, needs_human});
    case cancelling:
      return is_one_of(to, {cancelled, completed, not_executed, unknown, needs_human});
    case unknown:
      return is_one_of(to, {running, completed, not_executed, cancelled, needs_human});
    case needs_human:
      return is_one_of(to, {completed, not_executed, cancelled});
    case completed:
      return to == compensated;
    case denied:
    case not_executed:
    case cancelled:
    case compensated:
      break;
  }
  return false;
}

}  // namespace provost
