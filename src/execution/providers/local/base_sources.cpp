#include "execution/providers/local/base_sources.h"

#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/files.h"
#include "base/glob.h"
#include "execution/providers/local/enclosing_repository.h"
#include "execution/providers/local/linked_worktree.h"

namespace provost {
namespace {

TreeSource workspace_tree(const EnvironmentSpec& spec, const std::vector<std::string>& own_paths) {
  std::vector<std::string> own_parts;
  for (const std::string& path : own_paths) {
    if (path != spec.workspace && is_within(path, spec.workspace)) {
      own_parts.push_back(path.substr(spec.workspace.size() + 1));
    }
  }
  const auto is_hidden = [own_parts, globs = compile_globs(spec.hide)](std::string_view path,
                                                                       bool is_folder) {
    return std::ranges::count(own_parts, path) > 0 ||
           std::ranges::any_of(globs, [&](const Glob& glob) {
             return is_folder ? glob.matches_all_below(path) : glob.matches(path);
           });
  };
  return {"files", spec.workspace, is_hidden};
}

// The collector reads the index, the refs and the ignore rules, and none of the history.
TreeSource git_tree_without_history(const std::string& folder) {
  const auto is_history =
      [globs = compile_globs({"/objects/*", "/modules/**/objects/*", "/lfs", "/logs"})](
          std::string_view path, bool) { return matches_any(globs, path); };
  return {"git", folder, is_history};
}

void leave_out_index(TreeSource& tree) {
  const std::vector<std::string> indexes =
      tree.name == "git" ? std::vector<std::string>{"/index", "/worktrees/*/index"}
                         : std::vector<std::string>{"/.git/index"};
  tree.leaves_out = [others = tree.leaves_out, globs = compile_globs(indexes)](
                        std::string_view path, bool is_folder) {
    return matches_any(globs, path) || (others && others(path, is_folder));
  };
}

bool can_read(const std::string& path, int access_mode) {
  return access(path.c_str(), access_mode) == 0;
}

void add_enclosing(const EnclosingRepository& repository, BaseSources& sources) {
  BaseShape& shape = sources.shape;
  shape = {.repository = BaseRepository::enclosing,
           .own_part = repository.own_part,
           .path_in_repository = repository.path_in_repository};
  sources.trees.push_back(git_tree_without_history(repository.common_folder));
  for (const auto& [folder, file] : repository.ignore_files) {
    if (can_read(file, R_OK)) {
      sources.trees.push_back({fmt::format("ignore-{}", shape.ignoring_folders.size()), file});
      shape.ignoring_folders.push_back(folder);
    }
  }
}

void add_repository(const EnvironmentSpec& spec, const std::vector<std::string>& owner_homes,
                    BaseSources& sources) {
  const std::string git = spec.workspace + "/.git";
  if (const std::optional<LinkedWorktree> worktree = find_linked_worktree(spec.workspace)) {
    const bool is_hidden = matches_any(compile_globs(spec.hide), ".git");
    sources.shape = {.repository = BaseRepository::linked,
                     .own_part = "/worktrees/" + worktree->name,
                     .inner_path = is_hidden ? "" : worktree->inner_path};
    sources.trees.push_back(is_hidden ? git_tree_without_history(worktree->common_folder)
                                      : TreeSource{"git", worktree->common_folder});
  } else if (const auto status = status_of(git); status && S_ISDIR(status->st_mode)) {
    const bool is_concealed = !spec.hide.empty() && can_read(git, R_OK | X_OK);
    sources.shape.repository = is_concealed ? BaseRepository::concealed : BaseRepository::own;
    if (is_concealed) {
      sources.trees.push_back(git_tree_without_history(git));
    }
  } else if (const auto repository = find_enclosing_repository(spec.workspace, owner_homes);
             repository && can_read(repository->common_folder, R_OK | X_OK)) {
    add_enclosing(*repository, sources);
  }
}

}  // namespace

BaseSources find_base_sources(const EnvironmentSpec& spec,
                              const std::vector<std::string>& owner_homes,
                              const std::vector<std::string>& own_paths) {
  const auto top = status_of(spec.workspace);
  if (!top || !S_ISDIR(top->st_mode)) {
    throw Error(ErrorKind::invalid, "the workspace " + spec.workspace + " is no folder");
  }
  BaseSources sources{.trees = {workspace_tree(spec, own_paths)}, .owner = top->st_uid};
  add_repository(spec, owner_homes, sources);
  Sha256 key;
  if (spec.write) {
    key.update("in place");
    std::ranges::for_each(sources.trees, leave_out_index);
  }
  key.update(format_shape(sources.shape));
  for (const TreeSource& tree : sources.trees) {
    // Each layer is mounted as its top's owner's, so all must have the same one.
    const auto status = status_of(tree.path).value_or(*top);
    key.update(fmt::format("{}{}{}:{}", tree.path, '\0', status.st_uid, status.st_gid));
  }
  for (const std::string& pattern : spec.hide) {
    key.update('\0' + pattern);
  }
  sources.key = to_hex(key.raw_digest());
  return sources;
}

}  // namespace provost
