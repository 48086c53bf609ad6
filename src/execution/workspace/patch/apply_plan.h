// Decides, without changing anything, what a patch means for a folder as it is now.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "execution/workspace/patch/originals.h"
#include "execution/workspace/patch/patch.h"
#include "execution/workspace/patch/text_merge.h"

namespace provost {

struct ThreeWay {
  Originals originals;
  TextMerge merge;
};

// One path that must change. `before` is what was seen there.
struct Edit : FileHeader {
  bool replaces_folder = false;  // which the other edits leave without files
  bool is_merged = false;        // holds changes of the folder's owner too
  // Makes the content of `after` from what is at the path.
  std::function<void(const TreeEntry& current, const ByteSink& sink)> write;
};

struct Obstacle {
  std::string path;
  std::string reason;  // as in "has changed"
};

// With neither edits nor obstacles, the folder already holds all that the patch brings.
struct ApplyPlan {
  std::vector<Edit> edits;  // refer to the patch, which must outlive them
  std::vector<Obstacle> obstacles;
};

ApplyPlan plan_apply(const Patch& patch, int folder, const std::optional<ThreeWay>& three_way);

}  // namespace provost
