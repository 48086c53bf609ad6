#include "control/environments/transitions.h"

#include <algorithm>

#include "base/error.h"

namespace provost {
namespace {

using enum EnvironmentState;

bool is_among(EnvironmentState state, std::initializer_list<EnvironmentState> states) {
  return std::ranges::find(states, state) != states.end();
}

std::string advice_for(const EnvironmentRecord& record) {
  if (record.state == quarantined || record.state == failed) {
    return "; " + record.problem.value_or("");
  }
  if (record.end_reason) {
    return "; " + *record.end_reason;
  }
  if (record.state == paused || record.state == stopped) {
    return "; `provost env resume " + record.title() + "` lets it go on";
  }
  return record.state == ready ? "" : "; wait until it is ready";
}

}  // namespace

// Clean-up can begin in any state, and can fail.
bool can_become(EnvironmentState from, EnvironmentState to) {
  if (from == to || from == destroyed || from == failed) {
    return from == to;
  }
  switch (to) {
    case provisioning:
      return false;
    case started:
      return is_among(from, {provisioning, stopped});
    case ready:
      return is_among(from, {started, paused});
    case paused:
      return from == ready;
    case stopped:
      return from != quarantined;
    case failed:
      return !is_among(from, {ready, paused});
    case quarantined:
    case destroyed:
      break;
  }
  return true;
}

bool is_running(const EnvironmentRecord& record) {
  return is_among(record.state, {started, ready}) && !record.end_reason;
}

void refuse_in_state(const EnvironmentRecord& record, std::string_view verb) {
  const bool is_ending = record.end_reason && !record.is_gone() && record.state != quarantined;
  throw Error(ErrorKind::conflict,
              "the environment " + record.title() + " is " +
                  std::string(is_ending ? "being destroyed" : name_of(record.state)) +
                  ", so it cannot " + std::string(verb) + advice_for(record));
}

void require_state(const EnvironmentRecord& record, std::string_view verb,
                   std::initializer_list<EnvironmentState> states) {
  if (record.end_reason || !is_among(record.state, states)) {
    refuse_in_state(record, verb);
  }
}

void require_transition(const EnvironmentRecord& record, EnvironmentState from) {
  if (!can_become(from, record.state)) {
    throw Error(ErrorKind::conflict, "the environment " + record.title() + " is " +
                                         std::string(name_of(from)) + ", so it cannot become " +
                                         std::string(name_of(record.state)));
  }
}

}  // namespace provost
