// Builds a sandbox's file tree and moves into it. Until then the tree is the current folder.
#pragma once

#include <string>
#include <vector>

#include "base/descriptor.h"
#include "execution/providers/local/containment/plan.h"

namespace provost {

void begin_file_tree();

// `trees` are the descriptors that the placements refer to.
void extend_file_tree(const std::vector<Placement>& placements, std::vector<Descriptor>& trees,
                      const std::vector<std::string>& hide = {});

// A Unix socket, which commands can use even though its folder will be read-only.
Descriptor listen_in_file_tree(std::string_view path);

// After this, no path leads to the host's files.
void enter_file_tree();

}  // namespace provost
