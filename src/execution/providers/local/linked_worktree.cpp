#include "execution/providers/local/linked_worktree.h"

#include <filesystem>

#include <climits>

#include "base/files.h"
#include "base/text.h"
#include "contract/environment_spec.h"

namespace provost {
namespace {

using Path = std::filesystem::path;

std::optional<std::string> read_pointer(const std::string& file) {
  const auto status = status_of(file);
  if (!status || !S_ISREG(status->st_mode) || status->st_size > PATH_MAX) {
    return std::nullopt;
  }
  return std::string(trim(read_file(file, PATH_MAX)));
}

}  // namespace

std::optional<std::string> read_git_pointer(const std::string& folder) {
  constexpr std::string_view prefix = "gitdir: ";
  const std::optional<std::string> pointer = read_pointer(folder + "/.git");
  if (!pointer || !pointer->starts_with(prefix)) {
    return std::nullopt;
  }
  return pointer->substr(prefix.size());
}

std::optional<LinkedWorktree> find_linked_worktree(const std::string& workspace) {
  const std::optional<std::string> written = read_git_pointer(workspace);
  if (!written) {
    return std::nullopt;
  }
  const Path git_folder = real_path(Path(workspace) / *written).value_or("");
  const std::optional<std::string> back = git_folder.parent_path().filename() == "worktrees"
                                              ? read_pointer(git_folder / "gitdir")
                                              : std::nullopt;
  if (!back || real_path(git_folder / *back) != workspace + "/.git") {
    return std::nullopt;
  }
  const Path common = git_folder.parent_path().parent_path();
  const std::string inner = (Path(workspace_mount) / *written).lexically_normal();
  // A folder that merely holds a `worktrees`, such as the one above the workspace, is no
  // repository.
  if (!status_of(common / "objects") || !status_of(common / "HEAD") ||
      is_within(workspace, common.string()) || is_within(common.string(), workspace) ||
      split(inner, '/').size() < 3) {
    return std::nullopt;
  }
  return LinkedWorktree{common, git_folder.filename(), parent_of(parent_of(inner))};
}

}  // namespace provost
