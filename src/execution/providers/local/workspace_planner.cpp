#include "execution/providers/local/workspace_planner.h"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "execution/providers/local/device_planner.h"
#include "execution/providers/local/image_planner.h"
#include "execution/providers/local/stored_layout.h"
#include "execution/providers/local/toolchains.h"

namespace provost {
namespace {

constexpr std::array system_search_path{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin",
                                        "/usr/bin",        "/sbin",          "/bin"};

void check_mount_target(const EnvironmentSpec& spec, const std::string& target, bool is_folder) {
  const bool is_reserved = is_within(workspace_mount, target) || is_within(sandbox_home, target) ||
                           is_within(home_folder_of(spec), target) || target == "/tmp" ||
                           target == "/usr" || is_within(target, private_folder) ||
                           is_within(target, "/proc") || is_within(target, "/sys") ||
                           is_within(target, "/dev");
  // The mount point would be created in the user's folder, or show in the patch as an empty file.
  const bool alters_workspace = is_within(target, workspace_mount) && (spec.write || !is_folder);
  if (is_reserved || alters_workspace) {
    throw Error(ErrorKind::unsupported, "cannot mount on " + target +
                                            "; choose another target, as in --mount SRC:/mnt/data");
  }
}

void lay_out_mounts(const EnvironmentSpec& spec, Layout& layout) {
  std::vector<MountSpec> outer_first = spec.mounts;
  std::ranges::sort(outer_first, {}, &MountSpec::target);
  for (int number = 0; const MountSpec& mount : outer_first) {
    const auto status = status_of(mount.source);
    const bool is_folder = status && S_ISDIR(status->st_mode);
    check_mount_target(spec, mount.target, is_folder);
    if (is_folder) {
      const std::string layer = private_path(fmt::format("mount-{}", ++number));
      layout.add_lower_layer(mount.source, layer, Owner::sandbox_user_if_possible);
      layout.add_read_only_overlay(mount.target, {layer});
    } else if (status && S_ISREG(status->st_mode)) {
      layout.add({PlacementKind::host_path, mount.target, mount.source},
                 Owner::sandbox_user_if_possible);
    } else {
      throw Error(ErrorKind::unsupported, mount.source + " is neither a folder nor a plain file");
    }
  }
}

Toolchains lay_out_toolchains(const LocalHost& host, const EnvironmentSpec& spec, Layout& layout) {
  const auto is_in_workspace = [&](std::string_view path) {
    return !spec.workspace.empty() && is_within(path, spec.workspace);
  };
  const auto is_shown = [&](std::string_view path) {
    return host.system.shows(path) || is_in_workspace(path) ||
           std::ranges::any_of(spec.mounts, [&](const MountSpec& mount) {
             return mount.source == mount.target && is_within(path, mount.source);
           });
  };
  const auto is_private = [&](std::string_view folder) {
    const auto lies_in_it = [&](const std::string& path) { return is_within(path, folder); };
    return std::ranges::any_of(host.options.own_paths, lies_in_it) ||
           std::ranges::any_of(host.options.owner_homes, lies_in_it) || lies_in_it(spec.workspace);
  };
  Toolchains toolchains = find_toolchains(spec.tool_path, is_shown, is_private);
  for (const std::string& folder : toolchains.folders) {
    const auto status = status_of(folder);
    const bool is_public = status && (status->st_mode & S_IXOTH) != 0;
    layout.add({PlacementKind::host_path, folder, folder},
               is_public ? Owner::unchanged : Owner::sandbox_user_if_possible);
  }
  for (const std::string& file : toolchains.covered_files) {
    layout.cover(file);
  }
  // An active virtual environment in the workspace names itself by its path on the host.
  if (std::ranges::any_of(toolchains.search_path, is_in_workspace)) {
    layout.add({.kind = PlacementKind::symlink,
                .target = spec.workspace,
                .source = std::string(workspace_mount),
                .optional = true});
  }
  return toolchains;
}

void lay_out_gateway_files(LocalHost& host, const EnvironmentSpec& spec,
                           const NetworkSetUp& network, Layout& layout) {
  for (const MountSpec& mount : spec.mounts) {
    if (is_within(gateway_folder, mount.target) || is_within(mount.target, gateway_folder)) {
      throw Error(ErrorKind::unsupported,
                  fmt::format("cannot mount on {}, since a network needs {}; choose another "
                              "target, as in --mount SRC:/mnt/data",
                              mount.target, gateway_folder));
    }
  }
  for (const GatewayFile& file : network.files) {
    const std::string path = path_below(gateway_folder, file.name);
    // The large ones are the trusted certificates, which are the same for all.
    if (file.content.size() > 64 * kibibyte) {
      layout.add({PlacementKind::host_path, path, host.system.shared_file(file.content)});
    } else {
      layout.add(
          {.kind = PlacementKind::file, .target = path, .tree = layout.add_content(file.content)});
    }
    if (spec.origin.image) {
      continue;
    }
    for (const std::string& replaced : file.replaces) {
      layout.add({PlacementKind::replacement, replaced, path});
    }
  }
}

void rename_host_user(LocalHost& host, const EnvironmentSpec& spec, Layout& layout) {
  if (!is_host_user(spec.user)) {
    throw Error(ErrorKind::unsupported,
                "the `host` template has only one user; to choose another, use an image");
  }
  for (const auto& [name, content] : account_files(spec.user)) {
    layout.add({PlacementKind::host_path, "/etc/" + name, host.system.shared_file(content)});
  }
  layout.add(
      {PlacementKind::inner_path, home_folder_of(spec), private_path("files/home"), "", true});
}

std::vector<std::string> variables_for(const EnvironmentSpec& spec, const Toolchains& toolchains) {
  const std::string user = host_user_of(spec.user);
  std::vector<std::string> variables = with_defaults(
      {{"HOME", host_home_of(user)}, {"USER", user}, {"LOGNAME", user}}, toolchains.search_path);
  variables.insert(variables.end(), toolchains.variables.begin(), toolchains.variables.end());
  return variables;
}

}  // namespace

std::vector<std::string> with_defaults(std::map<std::string, std::string> variables,
                                       std::vector<std::string> search_path) {
  for (const char* folder : system_search_path) {
    if (std::ranges::count(search_path, folder) == 0) {
      search_path.emplace_back(folder);
    }
  }
  variables.insert({{"PATH", join(search_path, ":")},
                    {"SHELL", "/bin/sh"},
                    {"LANG", "C.UTF-8"},
                    {"TERM", "dumb"},
                    {"PAGER", "cat"},
                    {"GIT_PAGER", "cat"},
                    {"GIT_EDITOR", "true"},
                    {"GIT_TERMINAL_PROMPT", "0"},
                    {"NPM_CONFIG_UPDATE_NOTIFIER", "false"}});
  std::vector<std::string> lines;
  for (const auto& [name, value] : variables) {
    lines.push_back(fmt::format("{}={}", name, value));
  }
  return lines;
}

PlannedWorkspace plan_workspace(LocalHost& host, const std::string& environment_folder,
                                const EnvironmentSpec& spec,
                                const std::optional<NetworkSetUp>& network,
                                const SandboxLimits& limits, Layout& layout) {
  PlannedWorkspace planned;
  planned.plan.guest = {.collector = private_path("collector"),
                        .storage_folder = private_path("files"),
                        .disk_limit = limits.disk,
                        .measure_disk = !limits.disk_in_memory,
                        .file_size_limit = limits.limit_file_size ? limits.disk : 0,
                        .process_limit = limits.pids_by_rlimit ? limits.commands.pids : 0};
  // These come first, so that they replace the system's files and never the user's.
  if (network) {
    planned.plan.needs_network = true;
    lay_out_gateway_files(host, spec, *network, layout);
  }
  if (!spec.hide.empty() && host.system.shows(spec.workspace)) {
    layout.cover(spec.workspace);
  }
  std::optional<ImagePlanner> image;
  if (spec.origin.image) {
    image.emplace(host, spec, environment_folder, layout, planned);
    image->lay_out_root(network);
  } else if (host_user_of(spec.user) != sandbox_user_name) {
    rename_host_user(host, spec, layout);
  }
  lay_out_home_and_tmp(host, spec, layout, planned.plan.guest);
  lay_out_workspace(host, spec, layout, planned);
  lay_out_devices(spec.origin.device_paths, environment_folder, host.ids, layout);
  if (image) {
    image->move_into_image();
  }
  lay_out_volumes(host, spec, layout);
  planned.plan.guest.variables = image
                                     ? with_defaults(image->variables())
                                     : variables_for(spec, lay_out_toolchains(host, spec, layout));
  lay_out_mounts(spec, layout);
  planned.plan.placements = layout.take_placements();
  return planned;
}

}  // namespace provost
