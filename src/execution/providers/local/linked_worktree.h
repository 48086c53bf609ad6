// A linked git worktree keeps its history in another folder, which the sandbox then needs too.
#pragma once

#include <optional>
#include <string>

namespace provost {

struct LinkedWorktree {
  std::string common_folder;  // the repository's git folder on the host
  std::string name;           // below its `worktrees`
  std::string inner_path;     // where git will look for the common folder inside
};

// The path in the folder's `.git` file, as it is written there. Nothing if there is no such file.
std::optional<std::string> read_git_pointer(const std::string& folder);

// Only if the repository points back at `workspace`: a `.git` file is the workspace's own word, and
// could name any repository on the host. Reads those two pointers and no git config.
std::optional<LinkedWorktree> find_linked_worktree(const std::string& workspace);

}  // namespace provost
