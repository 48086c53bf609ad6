// The `route` and `execute` steps of the chain, for an action in a browser or on a desktop.
#pragma once

#include <string>

#include "harness/calls/held_requests.h"
#include "harness/screen/page_looks.h"
#include "harness/venue.h"

namespace provost {

// Throws `invalid` if the environment cannot take the action.
std::string choose_screen_channel(const Action& action, const EnvironmentSpec& spec);

struct ScreenStep {
  Services& services;
  Venue& venue;
  const Proposal& proposal;
  const Resolution& resolution;
  const Command& plan;   // has its timeout
  Operation& operation;  // gets the report and the artifacts
  LiveOperation& live;
  HeldRequests::Watch& held;
  std::function<void()> record_progress;  // puts the operation in the ledger as it is by now
  const std::vector<DeclaredCheck>& checks;
  PageLooks& looks;  // gets theirs, in a fresh environment
};

// Throws if input was sent and its effect is not known.
Ending take_screen_step(const ScreenStep& step, const CommandLinks& links);

}  // namespace provost
