// One line of a batch, taken to its outcome.
#pragma once

#include <cstdint>
#include <string>

#include "cli/batch_file.h"
#include "contract/observation.h"

namespace provost::cli {

enum class RolloutOutcome : std::uint8_t {
  verified,
  succeeded,  // no check was declared, and it exited 0
  failed,     // a check failed, or with none the command did
  fault,      // of the platform: nobody can tell whether the work was good
  cancelled,
  denied,
  refused,  // the daemon did not take the proposal
  awaiting_approval,
};
constexpr auto names_of(RolloutOutcome) {
  return names("verified", "succeeded", "failed", "fault", "cancelled", "denied", "refused",
               "awaiting_approval");
}

RolloutOutcome outcome_of(const Observation& observation);

struct Rollout {
  std::uint64_t line = 0;
  RolloutOutcome outcome = RolloutOutcome::fault;
  bool known_before = false;  // an earlier `submit` had sent it
  Observation observation;    // of its last attempt

  static void describe(auto& self, auto& field) {
    field("line", self.line);
    field("outcome", self.outcome);
    field("known_before", self.known_before);
    Observation::describe(self.observation, field);
  }
};

// What is known not to have run is always tried again. With `retry_faults`, so is any fault or
// cancellation that `op retry` accepts. Throws only if no line could do better, as when the daemon
// cannot be reached.
Rollout roll_out(const BatchLine& line, bool retry_faults, bool waits_for_approval);

}  // namespace provost::cli
