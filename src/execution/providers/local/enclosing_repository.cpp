#include "execution/providers/local/enclosing_repository.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <span>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "execution/providers/local/linked_worktree.h"

namespace provost {
namespace {

// Each folder can cost a descriptor, and one message carries only so many.
constexpr std::size_t most_folders_up = 64;

struct GitFolder {
  std::string common;    // on the host
  std::string own_part;  // what leads from there to a linked worktree's own folder, else empty
};

struct Repository {
  std::span<const std::string> folders;  // from the workspace up to the top
  GitFolder git;
};

std::vector<std::string> folders_up_from(const std::string& workspace,
                                         const std::vector<std::string>& owner_homes) {
  std::vector<std::string> folders;
  for (std::string folder = workspace; folder.size() > 1 && folders.size() <= most_folders_up &&
                                       std::ranges::count(owner_homes, folder) == 0;
       folder = parent_of(folder)) {
    folders.push_back(folder);
  }
  return folders;
}

bool is_folder_of(uid_t owner, const std::string& path) {
  const auto status = status_of(path);
  return status && S_ISDIR(status->st_mode) && status->st_uid == owner;
}

// For the top of an ordinary repository or of a linked worktree.
std::optional<GitFolder> git_folder_of(const std::string& top, uid_t owner) {
  if (is_folder_of(owner, top + "/.git")) {
    return GitFolder{top + "/.git", ""};
  }
  const std::optional<LinkedWorktree> worktree = find_linked_worktree(top);
  if (!worktree || !is_folder_of(owner, worktree->common_folder)) {
    return std::nullopt;
  }
  return GitFolder{worktree->common_folder, "/worktrees/" + worktree->name};
}

// A `.git` file could name any repository on the host, so it must lead to one that a repository
// above keeps as a submodule.
std::optional<GitFolder> submodule_folder_of(const std::string& top,
                                             std::span<const std::string> above, uid_t owner) {
  const std::optional<std::string> written = read_git_pointer(top);
  const std::optional<std::string> target =
      written ? real_path(std::filesystem::path(top) / *written) : std::nullopt;
  if (!target || !is_folder_of(owner, *target)) {
    return std::nullopt;
  }
  const bool is_kept = std::ranges::any_of(above, [&](const std::string& folder) {
    const std::optional<GitFolder> git = git_folder_of(folder, owner);
    return git && is_within(*target, git->common + git->own_part + "/modules");
  });
  return is_kept ? std::optional(GitFolder{*target, ""}) : std::nullopt;
}

// As in git, the nearest `.git` decides, whether or not it is of any use.
std::optional<Repository> find_repository(std::span<const std::string> folders) {
  const auto top = std::ranges::find_if(
      folders, [](const std::string& folder) { return status_of(folder + "/.git").has_value(); });
  if (top == folders.end()) {
    return std::nullopt;
  }
  const auto workspace = status_of(folders.front());
  const auto found = status_of(*top);
  if (!workspace || !found || found->st_uid != workspace->st_uid ||
      found->st_dev != workspace->st_dev) {
    return std::nullopt;
  }
  std::optional<GitFolder> git = git_folder_of(*top, found->st_uid);
  if (!git) {
    git = submodule_folder_of(*top, {top + 1, folders.end()}, found->st_uid);
  }
  // A plan is JSON, which can name no other path.
  if (!git || !is_utf8(git->common + git->own_part)) {
    return std::nullopt;
  }
  return Repository{{folders.begin(), top + 1}, std::move(*git)};
}

EnclosingRepository describe(const Repository& repository) {
  const auto in_repository = [&](const std::string& folder) {
    return folder.substr(std::min(folder.size(), repository.folders.back().size() + 1));
  };
  EnclosingRepository found{repository.git.common, repository.git.own_part,
                            in_repository(repository.folders.front())};
  for (const std::string& folder : repository.folders.subspan(1)) {
    const std::string file = folder + "/.gitignore";
    if (const auto status = status_of(file); status && S_ISREG(status->st_mode)) {
      found.ignore_files.emplace(in_repository(folder), file);
    }
  }
  return found;
}

void lay_out(const EnclosingRepository& repository, Layout& layout, WorkspaceLayers& layers) {
  const auto place = [&](const std::string& source, const std::string& name) {
    const std::string target = private_path("enclosing/" + name);
    layout.add(
        {.kind = PlacementKind::host_path, .target = target, .source = source, .optional = true},
        Owner::sandbox_user_if_possible);
    return target;
  };
  std::map<std::string, std::string> ignore_files;
  for (const auto& [folder, file] : repository.ignore_files) {
    ignore_files.emplace(folder, place(file, "ignore-" + std::to_string(ignore_files.size())));
  }
  layers.enclosing_git_folder = place(repository.common_folder, "git") + repository.own_part;
  layers.enclosing_ignore_files = std::move(ignore_files);
  layers.path_in_repository = repository.path_in_repository;
}

}  // namespace

// The action needs nothing from above its workspace, so after a fault that counts as a plain
// folder.
std::optional<EnclosingRepository> find_enclosing_repository(
    const std::string& workspace, const std::vector<std::string>& owner_homes) {
  const std::vector<std::string> folders = folders_up_from(workspace, owner_homes);
  try {
    const std::optional<Repository> repository = find_repository(folders);
    return repository ? std::optional(describe(*repository)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void lay_out_enclosing_repository(const std::string& workspace,
                                  const std::vector<std::string>& owner_homes, Layout& layout,
                                  WorkspaceLayers& layers) {
  try {
    if (const auto repository = find_enclosing_repository(workspace, owner_homes)) {
      lay_out(*repository, layout, layers);
    }
  } catch (const Error&) {
    return;
  }
}

}  // namespace provost
