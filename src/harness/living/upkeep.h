// What is done for living environments without anybody asking: their lifetimes, and taking them
// over from one daemon to the next.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "contract/environment_record.h"

namespace provost {

class Resident;
struct LivingParts;

// Does the Chore that is due, if any.
void attend_to(LivingParts& parts, const std::string& environment_id);

// Attaches to the guests that are still there, and marks the other environments `stopped`.
using Residents = std::vector<std::shared_ptr<Resident>>;
Residents take_over(LivingParts& parts, std::vector<EnvironmentRecord> records);

// Goes on with starts and clean-ups, and opens networks again, in the background.
void finish_taking_over(LivingParts& parts, const Residents& taken);

void hand_over(LivingParts& parts);

}  // namespace provost
