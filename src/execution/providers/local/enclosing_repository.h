// A workspace can be part of a repository whose git folder lies outside it: a subfolder, or a
// submodule. The collector then needs that repository's index and ignore rules.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "contract/collection.h"
#include "execution/providers/local/layout.h"

namespace provost {

struct EnclosingRepository {
  std::string common_folder;  // its git folder on the host
  std::string own_part;       // what leads from there to a linked worktree's own folder, else empty
  std::string path_in_repository;
  std::map<std::string, std::string> ignore_files;  // above the workspace, by their folder's path
};

// The repository's top is at most 64 folders up, on the workspace's file system, and belongs to the
// workspace's owner. The search ends below `/` and below each of `owner_homes`. Reads no git
// config.
std::optional<EnclosingRepository> find_enclosing_repository(
    const std::string& workspace, const std::vector<std::string>& owner_homes);

// Places the git folder and the ignore files above the workspace where only the collector can read
// them, and names them in `layers`. What cannot be placed is left out.
void lay_out_enclosing_repository(const std::string& workspace,
                                  const std::vector<std::string>& owner_homes, Layout& layout,
                                  WorkspaceLayers& layers);

}  // namespace provost
