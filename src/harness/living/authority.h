// How a living environment is given its authority: by a LifecycleAction that goes through the
// chain.
#pragma once

#include "harness/living/chain_access.h"
#include "harness/living/resident.h"

namespace provost {

struct LivingParts;

Proposal lifecycle_proposal(LifecycleVerb verb, const std::string& environment_id,
                            const EnvironmentSpec& spec, const LivingTerms& terms);

// Throws, with the reason, unless the operation has completed.
void require_completed(const Operation& outcome);

// Those that have expired or been removed since they were granted.
void drop_lost_secrets(Services& services, const std::string& tenant, Grants& grants);

// For looking at the proposal's targets. Empty if it has none.
OpenSession session_opener(Services& services, const Authority& authority);

// The running environment has the proposal's grants from now on.
void open_network(LivingParts& parts, const Turn& turn, const Authority& authority);
void close_network(const Turn& turn);

// For one that an earlier daemon left running. If policy refuses now, it has no network, and the
// record's `problem` says so.
void reopen_network(LivingParts& parts, const Turn& turn);

// What it relies on now, for when it is put away or copied.
Circumstances present_circumstances(LivingParts& parts, const Turn& turn);

}  // namespace provost
