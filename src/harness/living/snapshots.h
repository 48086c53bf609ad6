// Snapshots of an environment's files, and what an environment that starts from one inherits.
#pragma once

#include "contract/environment_requests.h"
#include "harness/living/resident.h"

namespace provost {

struct LivingParts;

// Freezes it, copies and syncs its files, commits the record, and thaws it.
SnapshotRecord take_snapshot(LivingParts& parts, const Turn& turn,
                             SnapshotMode mode = SnapshotMode::filesystem);

// Throws `not_found`.
SnapshotRecord find_snapshot(LivingParts& parts, const Identity& caller,
                             const std::string& snapshot_id);

// Safe to repeat.
void drop_snapshot(LivingParts& parts, const Identity& caller, const std::string& snapshot_id);

// The request, with all that it does not say as the snapshot has it. Throws `invalid` if it names
// another system or workspace.
EnvironmentRequest inherit(const SnapshotRecord& snapshot, EnvironmentRequest request);

}  // namespace provost
