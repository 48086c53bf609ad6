// A workspace can be part of a repository whose git folder lies outside it: a subfolder, or a
// submodule. The collector then needs that repository's index and ignore rules.
#pragma once

#include <string>
#include <vector>

#include "contract/collection.h"
#include "execution/providers/local/layout.h"

namespace provost {

// Places the git folder and the ignore files above the workspace where only the collector can read
// them, and names them in `layers`. Reads no git config. What cannot be placed is left out.
//
// The repository's top is at most 64 folders up, on the workspace's file system, and belongs to the
// workspace's owner. The search ends below `/` and below each of `owner_homes`.
void lay_out_enclosing_repository(const std::string& workspace,
                                  const std::vector<std::string>& owner_homes, Layout& layout,
                                  WorkspaceLayers& layers);

}  // namespace provost
