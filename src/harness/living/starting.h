// From an environment's files to its running processes, and on until it is ready.
#pragma once

#include "harness/living/chain_access.h"
#include "harness/living/resident.h"

namespace provost {

struct LivingParts;

// Gives it a sandbox on its files, for Provost's own programs alone.
void start_bare(LivingParts& parts, const Turn& turn);

// Gives it a sandbox with a checked boundary, and its network. It is then `started`.
void start(LivingParts& parts, const Turn& turn, const Authority& authority,
           const Circumstances& circumstances);

// Stores what it has just been allowed to go on with.
void note_authority(EnvironmentRecord& record, const Authority& authority,
                    const Circumstances& circumstances);

// Runs the start command of a `started` environment and waits for its probes. The caller must not
// have the Turn. If it does not get ready, this throws why, after removing it (on its first start)
// or stopping it.
void bring_to_readiness(LivingParts& parts, const std::shared_ptr<Resident>& resident);

}  // namespace provost
