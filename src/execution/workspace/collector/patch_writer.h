// Makes patch.diff and patch.originals from an overlay's layers, one file at a time.
#pragma once

#include <string>
#include <vector>

#include "contract/collection.h"
#include "execution/workspace/collector/answer.h"

namespace provost {

// Of each kind of TestImpact.
inline constexpr std::size_t most_test_setup_changes = 100;

struct PatchContents {
  std::vector<Change> changes;
  std::vector<std::string> test_setup_changes;  // configuration first, then tests
};

// Adds no item if nothing changed. Throws `too_large` beyond the limits of contract/collection.h
// and patch_format.h.
PatchContents collect_patch(const WorkspaceLayers& layers, Answer& answer);

}  // namespace provost
