// Each patch of a living environment starts from its base. A folder that has taken an earlier one
// needs only the way from that one to the later.
#pragma once

#include <vector>

#include "contract/artifact.h"
#include "execution/workspace/patch/apply_plan.h"

namespace provost::cli {

// A patch.diff, which may be empty, and its patch.originals, which may be absent.
struct PatchFiles {
  Descriptor patch;
  Descriptor originals;
};

struct Remainder {
  std::vector<Change> changes;
  std::vector<Obstacle> obstacles;  // files whose content neither patch holds
};

// Writes to `rest` a patch like any other, with originals for merging. It leaves out each file that
// is the same in both, whatever the folder's owner has done to it since, unless they have put the
// base's version back. It only reads `folder`.
Remainder write_remainder(const PatchFiles& earlier, const PatchFiles& later, int folder,
                          const PatchFiles& rest);

}  // namespace provost::cli
