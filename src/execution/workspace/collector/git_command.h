// Runs the environment's own `git` on a repository.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "execution/workspace/collector/git_folders.h"
#include "execution/workspace/patch/tree_entry.h"

namespace provost {

struct GitCommand {
  // If empty, git starts inside its own folder, and so needs no right to the folders above that.
  std::string work_tree;
  GitFolders folders;
  std::vector<std::string> arguments;
  std::string input;
  Duration timeout = std::chrono::seconds(20);
};

// Runs git without hooks, prompts, network, or any configuration but the repository's own.
// Returns why it failed, if it did.
std::optional<std::string> run_git(const GitCommand& command, const ByteSink& output);

}  // namespace provost
