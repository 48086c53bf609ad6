// A repository's git folders, read as plain files.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "contract/collection.h"

namespace provost {

struct GitFolders {
  std::string own;
  std::string common;  // the same, except in a linked worktree
};

// Nothing unless the work tree has a `.git` folder, or a `.git` file that leads to a folder.
std::optional<GitFolders> git_folders_of(const std::string& work_tree);

// Nothing if the base is no repository.
std::optional<GitFolders> base_git_folders(const WorkspaceLayers& layers);

// The content of a regular file of at most 64 MiB, else nothing. Follows symlinks, never blocks.
std::optional<std::string> read_plain_file(const std::string& path);

// Object ids by ref name, with HEAD. Symbolic refs are resolved, and broken ones left out.
using Refs = std::map<std::string, std::string>;
Refs read_refs(const GitFolders& folders);

}  // namespace provost
