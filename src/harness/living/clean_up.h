// The one path by which a living environment ends: seven steps, each of which is noted in the
// record's trace and can be repeated, so that a later call or daemon goes on where one left off.
#pragma once

#include "harness/living/resident.h"

namespace provost {

struct LivingParts;

// A clean-up that has begun keeps its first reason. Throws if a step fails; if that was the saving,
// the environment is quarantined.
void clean_up(LivingParts& parts, const Turn& turn, const std::string& reason, bool discard);

// Leaves it `failed`, and only logs what goes wrong.
void clean_up_failed_start(LivingParts& parts, const Turn& turn, const std::string& problem);

// For the environment of a single operation, which outlasts it only in quarantine.
EnvironmentRecord clean_up_one_shot(LivingParts& parts, const EnvironmentRecord& known,
                                    bool discard);

}  // namespace provost
