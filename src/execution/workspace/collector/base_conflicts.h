// Notices when a live base has changed under a path that the action changed too. The patch is made
// against the base as it is afterwards, so applying it there would undo the user's edit.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "contract/collection.h"
#include "execution/workspace/collector/answer.h"
#include "execution/workspace/patch/tree_entry.h"

namespace provost {

class BaseConflicts {
 public:
  // The arguments must outlive this.
  BaseConflicts(const WorkspaceLayers& layers, Answer& answer);

  // Ask after the base's file has been read, so that no later save can be missed. A change of
  // permissions counts too. What cannot be told from the saving of other files is no conflict, but
  // gets a warning.
  bool has_conflict(const std::string& path, const TreeEntry& before, const TreeEntry& after);

 private:
  bool is_new(const timespec& stamp) const;
  bool was_removed(const std::string& path, const TreeEntry& after);
  bool is_known_to_git(const std::string& path);
  bool was_any_replaced(const std::vector<std::string>& folders);
  std::optional<bool> was_replaced(const std::string& folder) const;

  const WorkspaceLayers& layers_;
  Answer& answer_;
  Descriptor base_;
  Descriptor upper_;
  Descriptor merged_;
  std::optional<std::vector<std::string>> git_paths_;  // sorted; read when first needed
  std::set<std::string> doubted_folders_;
};

}  // namespace provost
