#include "execution/providers/local/workspace_layout.h"

#include "base/files.h"
#include "base/glob.h"
#include "execution/providers/local/enclosing_repository.h"
#include "execution/providers/local/in_place.h"
#include "execution/providers/local/linked_worktree.h"

namespace provost {
namespace {

std::string in_workspace(const std::string& path) {
  return std::string(workspace_mount) + path;
}

void lay_out_empty(Layout& layout, PlannedWorkspace& planned) {
  planned.layers.base = private_path("base");
  planned.layers.changes = private_path("files/changes");
  planned.plan.guest.change_folders.push_back(planned.layers.changes);
  layout.add_folder(planned.layers.base);
  layout.add_folder(planned.layers.changes);
  layout.add({PlacementKind::inner_path, in_workspace(""), planned.layers.changes, "", true});
}

void lay_out_copy_on_write(const EnvironmentSpec& spec, const std::vector<std::string>& owner_homes,
                           Layout& layout, PlannedWorkspace& planned) {
  WorkspaceLayers& layers = planned.layers;
  layers.base = private_path("base");
  std::vector<std::string> lower{spec.hide.empty() ? layers.base : private_path("source")};
  layout.add_lower_layer(spec.workspace, lower.front(), Owner::sandbox_user);
  if (!spec.hide.empty()) {
    // The collector compares with this view too, so no hidden byte can reach the patch.
    planned.plan.hide = spec.hide;
    layers.unhidden_base = lower.front();
    layout.add({PlacementKind::hiding_layer, private_path("hiding"), lower.front()});
    lower.insert(lower.begin(), private_path("hiding"));
    layout.add_read_only_overlay(layers.base, lower);
  }
  layers.changes = layout.add_writable_overlay(in_workspace(""), lower, "changes");
  planned.plan.guest.change_folders.push_back(layers.changes);
  planned.plan.guest.base_folder = layers.base;

  if (const std::optional<LinkedWorktree> worktree = find_linked_worktree(spec.workspace)) {
    layers.base_git_common_folder = private_path("git");
    layers.base_git_folder = private_path("git/worktrees/" + worktree->name);
    layout.add_lower_layer(worktree->common_folder, layers.base_git_common_folder,
                           Owner::sandbox_user);
    if (!matches_any(compile_globs(spec.hide), ".git")) {
      planned.plan.guest.change_folders.push_back(layout.add_writable_overlay(
          worktree->inner_path, {layers.base_git_common_folder}, "git"));
    }
  } else if (const auto git = status_of(spec.workspace + "/.git"); git && S_ISDIR(git->st_mode)) {
    // Even when it is hidden from commands, its index says which files are tracked.
    layers.base_git_folder = lower.back() + "/.git";
    layers.base_git_common_folder = layers.base_git_folder;
  } else {
    lay_out_enclosing_repository(spec.workspace, owner_homes, layout, layers);
  }
}

void guard_special_files(const std::string& workspace, Layout& layout) {
  const FolderSurvey survey = survey_folder(workspace);
  const auto pin = [&](const std::string& path) {
    const std::string inner = in_workspace("/" + path);
    layout.add({PlacementKind::inner_path, inner, inner});
  };
  for (const auto& [path, identity] : survey.git_entries) {
    pin(path);
  }
  for (const std::string& path : survey.set_id_files) {
    pin(path);
  }
  for (const std::string& path : survey.special_files) {
    layout.cover(in_workspace("/" + path));
  }
}

void lay_out_in_place(const EnvironmentSpec& spec, Layout& layout, PlannedWorkspace& planned) {
  planned.plan.guest.writes_to_host = true;
  layout.add({PlacementKind::host_path, in_workspace(""), spec.workspace, "", true},
             Owner::sandbox_user);
  guard_special_files(spec.workspace, layout);
  if (const std::optional<LinkedWorktree> worktree = find_linked_worktree(spec.workspace)) {
    layout.add_lower_layer(worktree->common_folder, private_path("git"), Owner::sandbox_user);
    layout.add_read_only_overlay(worktree->inner_path, {private_path("git")});
  }
}

}  // namespace

void lay_out_workspace(const EnvironmentSpec& spec, const std::vector<std::string>& owner_homes,
                       Layout& layout, PlannedWorkspace& planned) {
  planned.layers.merged = workspace_mount;
  if (spec.workspace.empty()) {
    lay_out_empty(layout, planned);
  } else if (spec.write) {
    lay_out_in_place(spec, layout, planned);
  } else {
    lay_out_copy_on_write(spec, owner_homes, layout, planned);
  }
}

}  // namespace provost
