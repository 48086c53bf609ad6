// The ways in which a living environment ceases to run and keeps its files.
#pragma once

#include "harness/living/resident.h"

namespace provost {

struct LivingParts;

// If it has a profile and runs, saves what its browser has changed since the last step.
void save_profile(LivingParts& parts, const Turn& turn);

// Freezes it, syncs its files and takes its network away.
void pause_environment(LivingParts& parts, const Turn& turn);

// For one that has been idle, and that no operation can enter.
void stop_idle(LivingParts& parts, const Turn& turn);

// Whatever it is doing: takes its network away, cancels its operations and ends its processes.
// It is then `stopped`, unless it is quarantined.
void halt(LivingParts& parts, const Turn& turn, const std::string& reason,
          const std::optional<std::string>& problem = {});

// If its guest has gone, it is `stopped` afterwards.
void note_death(LivingParts& parts, const Turn& turn);

}  // namespace provost
