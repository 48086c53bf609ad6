#include "execution/providers/local/stored_layout.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "contract/egress.h"
#include "execution/providers/local/store_folder.h"

namespace provost {
namespace {

// The collector's programs and libraries come from these, and it must be able to trust them.
constexpr std::array guarded_folders{"/usr",   "/bin",   "/sbin",   "/lib",
                                     "/lib32", "/lib64", "/libx32", "/etc"};

bool is_reserved(const EnvironmentSpec& spec, const std::string& target) {
  const auto covers = [&](std::string_view path) { return is_within(path, target); };
  const auto lies_in = [&](std::string_view path) { return is_within(target, path); };
  const std::string git = std::string(workspace_mount) + "/.git";
  const auto kept_whole = std::to_array<std::string_view>(
      {private_folder, gateway_folder, "/proc", "/sys", "/dev", git});
  // An image's collector runs on the host's system, so only the folders themselves are needed.
  const bool is_in_system = spec.origin.image ? std::ranges::any_of(guarded_folders, covers)
                                              : std::ranges::any_of(guarded_folders, lies_in);
  const std::string& image_workspace = spec.origin.image_workspace;
  return is_in_system || covers(sandbox_home) || covers(home_folder_of(spec)) || covers("/tmp") ||
         covers("/var/tmp") || std::ranges::any_of(kept_whole, covers) ||
         std::ranges::any_of(kept_whole, lies_in) ||
         (!image_workspace.empty() && covers(image_workspace)) ||
         // The mount point would be made in the user's folder.
         (spec.write && lies_in(workspace_mount));
}

void check_target(const EnvironmentSpec& spec, const VolumeSpec& volume) {
  const auto refuse = [&](std::string_view reason) {
    throw Error(
        ErrorKind::unsupported,
        fmt::format("cannot put the volume {} on {}, {}; choose another target, as in "
                    "--volume {}:/mnt/data",
                    in_backticks(volume.name), printable(volume.target), reason, volume.name));
  };
  if (is_reserved(spec, volume.target)) {
    refuse("which is reserved");
  }
  if (std::ranges::count(spec.volumes, volume.target, &VolumeSpec::target) > 1) {
    refuse("where another volume is");
  }
  const auto covers_it = [&](const MountSpec& mount) {
    return is_within(volume.target, mount.target);
  };
  if (std::ranges::any_of(spec.mounts, covers_it)) {
    refuse("where a mount would cover it");
  }
}

// It is placed in the storage too, so that it counts towards the disk limit.
void lay_out_lasting_folder(const LocalHost& host, const EnvironmentSpec& spec, VolumeKind kind,
                            const VolumeSpec& volume, Layout& layout) {
  const std::string counted = private_path(fmt::format("files/{}s/{}", name_of(kind), volume.name));
  if (spec.origin.blank_volumes) {
    layout.add_folder(counted);
  } else {
    const std::string folder =
        StoreFolder(host.options.folder).volume(volume_key(spec.origin.tenant, kind, volume.name));
    layout.add({PlacementKind::host_path, counted, folder + "/files", "", true},
               Owner::sandbox_user_if_possible);
  }
  layout.add({PlacementKind::inner_path, volume.target, counted, "", true});
}

}  // namespace

std::vector<std::string> lay_out_stack(const std::vector<std::string>& folders,
                                       const std::string& name, Owner owner, Layout& layout) {
  std::vector<std::string> placed;
  for (const std::string& folder : folders) {
    placed.push_back(private_path(fmt::format("{}-{}", name, placed.size())));
    layout.add({PlacementKind::host_path, placed.back(), folder}, owner);
  }
  return placed;
}

std::vector<std::string> lay_out_earlier_layers(const LocalHost& host, const EnvironmentSpec& spec,
                                                Layout& layout, const std::string& part) {
  if (spec.origin.snapshot_id.empty()) {
    return {};
  }
  const StoreFolder store(host.options.folder);
  const std::vector<std::string> stack = store.stack(store.snapshot(spec.origin.snapshot_id).top);
  return lay_out_stack(store.paths_of(stack, part), "earlier/" + part, Owner::unchanged, layout);
}

std::string lay_out_overlay(const std::string& target, const std::vector<std::string>& lower,
                            const std::string& part, Layout& layout, GuestSettings& guest) {
  std::string view = lower.front();
  if (lower.size() > 1) {
    view = private_path("lower/" + part);
    layout.add_read_only_overlay(view, lower);
  }
  if (target == workspace_mount) {
    guest.base_folder = view;
  } else {
    guest.lower_views[target] = view;
  }
  return layout.add_writable_overlay(target, lower, part);
}

void lay_out_home_and_tmp(const LocalHost& host, const EnvironmentSpec& spec, Layout& layout,
                          GuestSettings& guest) {
  const auto restore = [&](const std::string& target, const std::string& part) {
    const std::vector<std::string> lower = lay_out_earlier_layers(host, spec, layout, part);
    if (!lower.empty()) {
      lay_out_overlay(target, lower, part, layout, guest);
    }
  };
  restore("/tmp", "tmp");
  const std::string home = home_folder_of(spec);
  if (spec.home.empty()) {
    restore(home, "home");
  } else {
    lay_out_lasting_folder(host, spec, VolumeKind::home, {spec.home, home}, layout);
  }
  // The usual place would otherwise show the bare upper layer.
  if (home != sandbox_home) {
    layout.add({PlacementKind::inner_path, std::string(sandbox_home), home, "", true});
  }
}

void check_volume_targets(const EnvironmentSpec& spec) {
  for (const VolumeSpec& volume : spec.volumes) {
    check_target(spec, volume);
  }
}

void lay_out_volumes(const LocalHost& host, const EnvironmentSpec& spec, Layout& layout) {
  check_volume_targets(spec);
  std::vector<VolumeSpec> outer_first = spec.volumes;
  std::ranges::sort(outer_first, {}, &VolumeSpec::target);
  for (const VolumeSpec& volume : outer_first) {
    lay_out_lasting_folder(host, spec, VolumeKind::volume, volume, layout);
  }
}

}  // namespace provost
