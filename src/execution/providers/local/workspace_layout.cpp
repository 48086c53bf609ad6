#include "execution/providers/local/workspace_layout.h"

#include <dirent.h>
#include <fcntl.h>

#include "base/files.h"
#include "execution/providers/local/linked_worktree.h"

namespace provost {
namespace {

std::string in_workspace(const std::string& path) {
  return std::string(workspace_mount) + path;
}

void lay_out_empty(Layout& layout, PlannedSandbox& planned) {
  planned.layers.base = private_path("base");
  planned.layers.changes = private_path("files/changes");
  planned.plan.guest.change_folders.push_back(planned.layers.changes);
  layout.add_folder(planned.layers.base);
  layout.add_folder(planned.layers.changes);
  layout.add({PlacementKind::inner_path, in_workspace(""), planned.layers.changes, "", true});
}

void lay_out_copy_on_write(const EnvironmentSpec& spec, Layout& layout, PlannedSandbox& planned) {
  WorkspaceLayers& layers = planned.layers;
  layers.base = private_path("base");
  std::vector<std::string> lower{spec.hide.empty() ? layers.base : private_path("source")};
  layout.add_lower_layer(spec.workspace, lower.front(), Owner::sandbox_user);
  if (!spec.hide.empty()) {
    // The collector compares with this view too, so no hidden byte can reach the patch.
    planned.plan.hide = spec.hide;
    layout.add({PlacementKind::hiding_layer, private_path("hiding"), lower.front()});
    lower.insert(lower.begin(), private_path("hiding"));
    layout.add_read_only_overlay(layers.base, lower);
  }
  layers.changes = layout.add_writable_overlay(in_workspace(""), lower, "changes");
  planned.plan.filter = FilterKind::overlay;
  planned.plan.guest.base_folder = layers.base;

  if (const std::optional<LinkedWorktree> worktree = find_linked_worktree(spec.workspace)) {
    layers.base_git_common_folder = private_path("git");
    layers.base_git_folder = private_path("git/worktrees/" + worktree->name);
    layout.add_lower_layer(worktree->common_folder, layers.base_git_common_folder,
                           Owner::sandbox_user);
    layout.add_writable_overlay(worktree->inner_path, {layers.base_git_common_folder}, "git");
  } else if (const auto git = status_of(spec.workspace + "/.git"); git && S_ISDIR(git->st_mode)) {
    layers.base_git_folder = layers.base + "/.git";
    layers.base_git_common_folder = layers.base_git_folder;
  }
}

// With no overlay in between, these would reach beyond the folder's plain content: git's hooks and
// config, set-id programs, and sockets or FIFOs with a host process at the other end.
void guard_special_files(const std::string& workspace, Layout& layout) {
  const Descriptor top = open_folder(workspace);
  std::vector<std::string> pending{""};
  while (!pending.empty()) {
    const std::string folder_path = std::move(pending.back());
    pending.pop_back();
    const Descriptor folder = open_beneath(top.get(), "." + folder_path, O_RDONLY | O_DIRECTORY);
    for (const FolderEntry& entry :
         folder ? list_folder(folder.get()) : std::vector<FolderEntry>{}) {
      const std::string path = folder_path + "/" + entry.name;
      const auto status = entry.type == DT_REG ? status_of(folder.get(), entry.name) : std::nullopt;
      if (entry.name == ".git" && (entry.type == DT_DIR || status)) {
        layout.add({PlacementKind::inner_path, in_workspace(path), in_workspace(path)});
      } else if (entry.type == DT_DIR) {
        pending.push_back(path);
      } else if (status && (status->st_mode & (S_ISUID | S_ISGID)) != 0) {
        layout.add({PlacementKind::inner_path, in_workspace(path), in_workspace(path)});
      } else if (entry.type != DT_REG && entry.type != DT_LNK) {
        layout.cover(in_workspace(path));
      }
    }
  }
}

void lay_out_in_place(const EnvironmentSpec& spec, Layout& layout, PlannedSandbox& planned) {
  planned.plan.filter = FilterKind::in_place;
  layout.add({PlacementKind::host_path, in_workspace(""), spec.workspace, "", true},
             Owner::sandbox_user);
  guard_special_files(spec.workspace, layout);
  if (const std::optional<LinkedWorktree> worktree = find_linked_worktree(spec.workspace)) {
    layout.add_lower_layer(worktree->common_folder, private_path("git"), Owner::sandbox_user);
    layout.add_read_only_overlay(worktree->inner_path, {private_path("git")});
  }
}

}  // namespace

void lay_out_workspace(const EnvironmentSpec& spec, Layout& layout, PlannedSandbox& planned) {
  planned.layers.merged = workspace_mount;
  if (spec.workspace.empty()) {
    lay_out_empty(layout, planned);
  } else if (spec.write) {
    lay_out_in_place(spec, layout, planned);
  } else {
    lay_out_copy_on_write(spec, layout, planned);
  }
}

}  // namespace provost
