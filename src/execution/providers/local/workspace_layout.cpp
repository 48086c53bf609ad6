#include "execution/providers/local/workspace_layout.h"

#include "base/error.h"
#include "base/files.h"
#include "base/glob.h"
#include "execution/providers/local/enclosing_repository.h"
#include "execution/providers/local/in_place.h"
#include "execution/providers/local/linked_worktree.h"
#include "execution/providers/local/store_folder.h"
#include "execution/providers/local/stored_layout.h"

namespace provost {
namespace {

std::string in_workspace(const std::string& path) {
  return std::string(workspace_mount) + path;
}

// No change to a base comes after this time, so none is a conflict.
constexpr Time never = std::chrono::sys_days(std::chrono::year(9999) / 1 / 1);

class WorkspaceLayout {
 public:
  WorkspaceLayout(const LocalHost& host, const EnvironmentSpec& spec, Layout& layout,
                  PlannedWorkspace& planned)
      : host_(host),
        spec_(spec),
        layout_(layout),
        plan_(planned.plan),
        layers_(planned.layers),
        earlier_(lay_out_earlier_layers(host, spec, layout, "changes")) {}

  void lay_out_empty() {
    layers_.base = private_path("base");
    layers_.mounted_at = never;
    layout_.add_folder(layers_.base);
    if (!earlier_.empty()) {
      lay_out_changes({layers_.base});
      return;
    }
    layers_.changes = private_path("files/changes");
    plan_.guest.change_folders.push_back(layers_.changes);
    layout_.add_folder(layers_.changes);
    layout_.add({PlacementKind::inner_path, in_workspace(""), layers_.changes, "", true});
  }

  void lay_out_live() {
    const std::string source = private_path(spec_.hide.empty() ? "base" : "source");
    layout_.add_lower_layer(spec_.workspace, source, Owner::sandbox_user);
    lay_out_changes(lay_out_hiding(source));
    if (const std::optional<LinkedWorktree> worktree = find_linked_worktree(spec_.workspace)) {
      name_git_folder(private_path("git"), "/worktrees/" + worktree->name);
      layout_.add_lower_layer(worktree->common_folder, private_path("git"), Owner::sandbox_user);
      if (!matches_any(compile_globs(spec_.hide), ".git")) {
        lay_out_git_changes(worktree->inner_path, {private_path("git")});
      }
    } else if (const auto git = status_of(spec_.workspace + "/.git");
               git && S_ISDIR(git->st_mode)) {
      // Even when it is hidden from commands, its index says which files are tracked.
      name_git_folder(source + "/.git", "");
    } else {
      lay_out_enclosing_repository(spec_.workspace, host_.options.owner_homes, layout_, layers_);
    }
  }

  void lay_out_from_image(bool has_git) {
    const std::string source = private_path("image-workspace");
    lay_out_changes(lay_out_hiding(source));
    layers_.mounted_at = never;
    if (has_git) {
      name_git_folder(source + "/.git", "");
    }
  }

  // What the spec hides was left out when the base was captured.
  void lay_out_captured() {
    const StoreFolder store(host_.options.folder);
    const StoredBase base = store.base(spec_.origin.base_digest);
    const std::vector<std::string> stack = store.stack(base.top);
    const auto place = [&](const std::string& part, std::size_t most = most_stacked_layers) {
      std::vector<std::string> folders = store.paths_of(stack, part);
      if (folders.empty()) {
        throw Error("the captured workspace " + spec_.origin.base_digest + " is damaged");
      }
      folders.resize(std::min(folders.size(), most));
      return lay_out_stack(folders, "captured/" + part, Owner::sandbox_user, layout_);
    };
    const std::vector<std::string> files = place("files");
    layers_.base = view_of(files, "base");
    layers_.mounted_at = never;
    lay_out_changes(files);

    const BaseShape& shape = base.shape;
    if (shape.repository == BaseRepository::own) {
      name_git_folder(layers_.base + "/.git", "");
    } else if (shape.repository == BaseRepository::enclosing) {
      layers_.enclosing_git_folder = view_of(place("git"), "git") + shape.own_part;
      layers_.path_in_repository = shape.path_in_repository;
      for (std::size_t number = 0; const std::string& folder : shape.ignoring_folders) {
        layers_.enclosing_ignore_files[folder] =
            place("ignore-" + std::to_string(number++), 1).front();
      }
    } else if (shape.repository != BaseRepository::none) {
      const std::vector<std::string> git = place("git");
      name_git_folder(view_of(git, "git"), shape.own_part);
      if (!shape.inner_path.empty()) {
        lay_out_git_changes(shape.inner_path, git);
      }
    }
  }

 private:
  std::string view_of(const std::vector<std::string>& stack, const std::string& name) {
    if (stack.size() == 1) {
      return stack.front();
    }
    layout_.add_read_only_overlay(private_path(name), stack);
    return private_path(name);
  }

  // Names the base, and returns its layers. The collector compares with this view too, so no hidden
  // byte can reach the patch.
  std::vector<std::string> lay_out_hiding(const std::string& source) {
    std::vector<std::string> lower{source};
    if (!spec_.hide.empty()) {
      plan_.hide = spec_.hide;
      layers_.unhidden_base = source;
      layout_.add({PlacementKind::hiding_layer, private_path("hiding"), source});
      lower.insert(lower.begin(), private_path("hiding"));
    }
    layers_.base = view_of(lower, "base");
    return lower;
  }

  void lay_out_changes(const std::vector<std::string>& base) {
    if (earlier_.empty()) {
      layers_.changes = layout_.add_writable_overlay(in_workspace(""), base, "changes");
      plan_.guest.base_folder = layers_.base;
      plan_.guest.change_folders.push_back(layers_.changes);
      return;
    }
    layers_.earlier_changes.assign(earlier_.rbegin(), earlier_.rend());
    layers_.changes = lay_out_on(base, earlier_, in_workspace(""), "changes");
  }

  void lay_out_git_changes(const std::string& target, const std::vector<std::string>& base) {
    lay_out_on(base, lay_out_earlier_layers(host_, spec_, layout_, "git"), target, "git");
  }

  std::string lay_out_on(const std::vector<std::string>& base, std::vector<std::string> lower,
                         const std::string& target, const std::string& part) {
    std::vector<std::string>& changed = plan_.guest.change_folders;
    changed.insert(changed.end(), lower.begin(), lower.end());
    lower.insert(lower.end(), base.begin(), base.end());
    return changed.emplace_back(lay_out_overlay(target, lower, part, layout_, plan_.guest));
  }

  void name_git_folder(const std::string& common, const std::string& own_part) {
    layers_.base_git_common_folder = common;
    layers_.base_git_folder = common + own_part;
  }

  const LocalHost& host_;
  const EnvironmentSpec& spec_;
  Layout& layout_;
  WorkspacePlan& plan_;
  WorkspaceLayers& layers_;
  std::vector<std::string> earlier_;  // of the snapshot, top first
};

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

void lay_out_workspace(const LocalHost& host, const EnvironmentSpec& spec, Layout& layout,
                       PlannedWorkspace& planned) {
  planned.layers.merged = workspace_mount;
  if (spec.write) {
    lay_out_in_place(spec, layout, planned);
    return;
  }
  WorkspaceLayout workspace(host, spec, layout, planned);
  if (!spec.origin.image_workspace.empty()) {
    workspace.lay_out_from_image(planned.image_has_git);
  } else if (!spec.origin.base_digest.empty()) {
    workspace.lay_out_captured();
  } else if (spec.has_uploaded_workspace()) {
    throw Error("cannot use " + spec.workspace + ": its base was not looked up");
  } else if (spec.workspace.empty()) {
    workspace.lay_out_empty();
  } else {
    workspace.lay_out_live();
  }
}

}  // namespace provost
