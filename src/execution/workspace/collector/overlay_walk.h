// Finds the files that may differ from the base by reading the layers of an overlay that lie
// above it. Of the base, it lists only what those delete or cover.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "execution/workspace/collector/answer.h"
#include "execution/workspace/collector/ignore_rules.h"

namespace provost {

struct OpenLayers {
  int base = -1;
  std::vector<int> uppers;  // top first
};

// A side without content means that there is no file there. At least one side has content.
using VisitFile =
    std::function<void(const std::string& path, const TreeEntry& before, const TreeEntry& after)>;

// Visits in the order of names. Skips what is ignored or in the top `.git`, and warns about all
// else that a patch cannot carry.
void walk_overlay(const OpenLayers& layers, const IgnoreRules& rules, Answer& answer,
                  const VisitFile& visit);

// Whether overlayfs made this file by copying one of the base.
bool was_copied_up(const TreeEntry& upper_file);

}  // namespace provost
