// What it takes to run a recorded operation a second time, and whether that is safe.
#pragma once

#include <optional>
#include <string>

#include "contract/environment_record.h"

namespace provost {

struct Services;

// Whether it is known to have done nothing at all.
bool never_started(const Operation& operation);

// Whether its action leaves its environment as it is.
bool only_looks(const Action& action);

// Why running it again in another environment could repeat an effect outside that environment.
// Nothing if it cannot.
std::optional<std::string> outside_effect(Services& services, const Operation& operation);

// The proposal as it was sent. Throws `conflict` if that is not kept.
Proposal sent_proposal(Services& services, const Operation& operation);

std::optional<EnvironmentRecord> environment_of(Services& services, const Operation& operation);

// Makes `spec` mean the image that the operation had, wherever its tag or name points now.
void pin_image(Services& services, const Operation& operation, EnvironmentSpec& spec);

}  // namespace provost
