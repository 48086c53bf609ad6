// What is done for living environments without anybody asking: their lifetimes, and taking them
// over from one daemon to the next.
#pragma once

#include <string>

namespace provost {

struct LivingParts;

// Does the Chore that is due, if any.
void attend_to(LivingParts& parts, const std::string& environment_id);

// Attaches to the guests that are still there, and marks the other environments `stopped`.
void take_over(LivingParts& parts);

// Goes on with starts and clean-ups, and opens networks again, in the background.
void finish_taking_over(LivingParts& parts);

void hand_over(LivingParts& parts);

}  // namespace provost
