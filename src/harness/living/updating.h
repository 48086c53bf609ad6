// Changes to the grants, ports and lifetimes of a living environment.
#pragma once

#include "contract/environment_requests.h"
#include "harness/living/resident.h"

namespace provost {

struct LivingParts;

// Throws `invalid` for something to take away that it does not have.
Grants updated_grants(Grants grants, const EnvironmentUpdate& update);
LivingTerms updated_terms(LivingTerms terms, const EnvironmentUpdate& update);

// Policy decides on all that it would have afterwards.
void update_environment(LivingParts& parts, const Turn& turn, const Identity& caller,
                        const EnvironmentUpdate& update);

}  // namespace provost
