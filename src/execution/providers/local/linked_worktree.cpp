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

std::optional<LinkedWorktree> find_linked_worktree(const std::string& workspace) {
  constexpr std::string_view prefix = "gitdir: ";
  const std::string git_file = workspace + "/.git";
  const std::optional<std::string> pointer = read_pointer(git_file);
  if (!pointer || !pointer->starts_with(prefix)) {
    return std::nullopt;
  }
  const std::string written = pointer->substr(prefix.size());
  const Path git_folder = real_path(Path(workspace) / written).value_or("");
  const std::optional<std::string> back = git_folder.parent_path().filename() == "worktrees"
                                              ? read_pointer(git_folder / "gitdir")
                                              : std::nullopt;
  if (!back || real_path(git_folder / *back) != git_file) {
    return std::nullopt;
  }
  const Path common = git_folder.parent_path().parent_path();
  const std::string inner = (Path(workspace_mount) / written).lexically_normal();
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
