#pragma once

#include "harness/live_operation.h"
#include "store/blobs.h"

namespace provost {

// Lets followers read the output of an operation that has ended: its artifacts, or the reply to a
// call that is whole in its record.
void announce_stored_output(LiveOperation& live, const Operation& operation,
                            const BlobStore& blobs);

}  // namespace provost
