// From a request to a new living environment, which may start from a snapshot.
#pragma once

#include "harness/living/environments.h"
#include "harness/living/resident.h"

namespace provost {

// With `parent_id` it is a fork, whose snapshot ends with it.
EnvironmentRecord create_environment(LivingParts& parts, const Identity& caller,
                                     EnvironmentRequest request, Wait wait,
                                     const std::optional<std::string>& parent_id = {});

// Throws `forbidden` if an agent chooses the host's side of one.
void require_right_to_publish(const Identity& caller, const std::vector<std::string>& publish);

// The record is all that a later daemon has, and no secret is stored in it. Throws `invalid`.
void require_no_secret_values(Services& services, const std::string& tenant,
                              const EnvironmentSpec& spec, const LivingTerms& terms);

}  // namespace provost
