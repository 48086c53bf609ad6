#include "execution/workspace/collector/base_conflicts.h"

#include <fcntl.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "execution/workspace/collector/git_command.h"
#include "execution/workspace/collector/overlay_walk.h"

namespace provost {
namespace {

struct FolderId {
  dev_t device = 0;
  ino_t inode = 0;  // 0 if there is no such folder

  bool operator==(const FolderId&) const = default;
};

FolderId id_of(int layer, const std::string& path = "") {
  const Descriptor folder = open_beneath(layer, path, O_PATH | O_DIRECTORY);
  const std::optional<struct stat> status = folder ? status_of(folder.get(), "") : std::nullopt;
  return status ? FolderId{status->st_dev, status->st_ino} : FolderId();
}

// Those of the index and of HEAD. A repository without a commit has only the former.
std::vector<std::string> paths_known_to(const GitFolders& folders) {
  std::string listing;
  const ByteSink add = [&](std::string_view block) { listing += block; };
  if (run_git({.folders = folders, .arguments = {"ls-files", "-z", "--with-tree=HEAD"}}, add)) {
    listing.clear();
    run_git({.folders = folders, .arguments = {"ls-files", "-z"}}, add);
  }
  std::vector<std::string> paths = split(listing, '\0');
  std::ranges::sort(paths);
  return paths;
}

}  // namespace

BaseConflicts::BaseConflicts(const WorkspaceLayers& layers, Answer& answer)
    : layers_(layers),
      answer_(answer),
      base_(open_folder(layers.unhidden_base.empty() ? layers.base : layers.unhidden_base)),
      upper_(open_folder(layers.changes)),
      merged_(open_folder(layers.merged)) {}

bool BaseConflicts::has_conflict(const std::string& path, const TreeEntry& before,
                                 const TreeEntry& after) {
  Descriptor folder = duplicate(base_.get());
  std::optional<struct stat> status = status_of(folder.get(), "");
  std::string reached;
  std::vector<std::string> maybe_replaced;
  for (const std::string& name : split(parent_of(path), '/')) {
    folder = open_beneath(folder.get(), name, O_PATH | O_DIRECTORY);
    if (!folder) {
      break;
    }
    const bool parent_has_changed = !status || is_new(status->st_mtim);
    // Moving a folder into place changes its ctime alone, and no time of what it holds.
    status = status_of(folder.get(), "");
    if (!status || (is_new(status->st_ctim) && !is_new(status->st_mtim))) {
      return true;
    }
    reached = path_below(reached, name);
    if (parent_has_changed && is_new(status->st_ctim)) {
      maybe_replaced.push_back(reached);
    }
  }
  const std::optional<struct stat> entry =
      folder ? status_of(folder.get(), path.substr(path.rfind('/') + 1)) : std::nullopt;
  if (entry) {
    return is_new(entry->st_ctim) || was_any_replaced(maybe_replaced);
  }
  const bool folder_has_changed = !status || is_new(status->st_ctim);
  return before.has_content() || (folder_has_changed && was_removed(path, after));
}

bool BaseConflicts::is_new(const timespec& stamp) const {
  // Compared apart, because a file's time can lie too far off to count in microseconds.
  const auto seconds = std::chrono::floor<std::chrono::seconds>(layers_.mounted_at);
  const auto fraction = std::chrono::nanoseconds(layers_.mounted_at - seconds);
  return std::pair<std::int64_t, std::int64_t>(stamp.tv_sec, stamp.tv_nsec) >=
         std::pair<std::int64_t, std::int64_t>(seconds.time_since_epoch().count(),
                                               fraction.count());
}

// A file that is written by renaming another over it keeps no trace of having been in the base.
bool BaseConflicts::was_removed(const std::string& path, const TreeEntry& after) {
  // An empty workspace is its upper folder, and its base is made along with the sandbox.
  if (id_of(merged_.get()) == id_of(upper_.get())) {
    return false;
  }
  if (was_copied_up(after) || is_known_to_git(path)) {
    return true;
  }
  answer_.warn_about(path,
                     "added in a folder that changed outside during the run; if such a file was "
                     "deleted or renamed there meanwhile, the patch brings it back");
  return false;
}

bool BaseConflicts::is_known_to_git(const std::string& path) {
  if (!git_paths_) {
    const std::optional<GitFolders> folders = base_git_folders(layers_);
    git_paths_ = folders ? paths_known_to(*folders) : std::vector<std::string>();
  }
  return std::ranges::binary_search(*git_paths_, path);
}

bool BaseConflicts::was_any_replaced(const std::vector<std::string>& folders) {
  return std::ranges::any_of(folders, [&](const std::string& folder) {
    const std::optional<bool> answer = was_replaced(folder);
    if (!answer && doubted_folders_.insert(folder).second) {
      answer_.warn_about(folder,
                         "changed outside during the run; if another folder was moved into its "
                         "place, the patch can undo what that one holds");
    }
    return answer.value_or(false);
  });
}

// An overlay holds on to the base's folder that it first found. If all its layers are on one file
// system, it shows that folder's inode number, or the upper one's where the action made it anew.
std::optional<bool> BaseConflicts::was_replaced(const std::string& folder) const {
  const FolderId upper_top = id_of(upper_.get());
  const bool shows_real_inodes = layers_.unhidden_base.empty() &&
                                 upper_top.device == id_of(base_.get()).device &&
                                 upper_top.inode == id_of(merged_.get()).inode;
  const ino_t shown = id_of(merged_.get(), folder).inode;
  if (!shows_real_inodes || shown == 0 || shown == id_of(upper_.get(), folder).inode) {
    return std::nullopt;
  }
  return shown != id_of(base_.get(), folder).inode;
}

}  // namespace provost
