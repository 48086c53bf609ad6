#include "execution/providers/local/layout.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "execution/providers/local/containment/mount_tree.h"

namespace provost {
namespace {

// The tree is built in the current folder, so overlay options name paths relative to it.
std::string lower_option(const std::vector<std::string>& layers) {
  return "userxattr,lowerdir=." + join(layers, ":.");
}

}  // namespace

std::string private_path(std::string_view name) {
  return fmt::format("{}/{}", private_folder, name);
}

std::size_t Layout::add_descriptor(Descriptor descriptor) {
  descriptors_.push_back(std::move(descriptor));
  return descriptor_count_++;
}

std::size_t Layout::add_content(std::string_view content) {
  Descriptor file(check_call(memfd_create("content", MFD_CLOEXEC), "hold a file for the sandbox"));
  write_all(file.get(), content);
  lseek(file.get(), 0, SEEK_SET);
  return add_descriptor(std::move(file));
}

void Layout::add(Placement placement, Owner owner) {
  placement.in_image = is_in_image_ && !is_within(placement.target, private_folder);
  // A sandbox's first process is nobody to the host's file system when the daemon is root, and
  // could not reach the path itself.
  if (placement.kind == PlacementKind::host_path && ids_.has_range() && !placement.tree) {
    Descriptor tree = copy_mount_tree(placement.source, placement.writable);
    const auto status = owner == Owner::unchanged ? std::nullopt : status_of(tree.get(), "");
    // Root in an image must not write as the host's other users, or read what only they may in
    // anything but the workspace.
    const bool only_owner = image_user_ && (placement.writable || owner != Owner::sandbox_user);
    const bool mapped =
        status &&
        map_tree_owners(tree.get(), ids_.namespace_for_owner_of(
                                        *status, image_user_.value_or(Ids{}), only_owner));
    if (!mapped && owner == Owner::sandbox_user) {
      throw Error(ErrorKind::unsupported,
                  "as root, Provost needs an idmapped mount of " + placement.source +
                      ", which its file system does not support; run as an ordinary user, or use "
                      "a folder on ext4, xfs or btrfs");
    }
    placement.tree = add_descriptor(std::move(tree));
  }
  placements_.push_back(std::move(placement));
}

void Layout::add_folder(const std::string& target) {
  const bool is_storage = is_within(target, private_path("files"));
  add({.kind = PlacementKind::folder,
       .target = target,
       .owner = is_storage ? image_user_ : std::nullopt});
}

void Layout::add_tmpfs(const std::string& target, const std::string& options) {
  add({PlacementKind::file_system, target, "tmpfs", options, true});
}

void Layout::cover(const std::string& target) {
  add({PlacementKind::covering, target});
}

const MountEntry* Layout::find_mount_below(const std::string& folder) const {
  const auto found = std::ranges::find_if(host_mounts_, [&](const MountEntry& mount) {
    return mount.mount_point != folder && is_within(mount.mount_point, folder);
  });
  return found == host_mounts_.end() ? nullptr : &*found;
}

void Layout::add_lower_layer(const std::string& source, const std::string& target, Owner owner) {
  if (const MountEntry* mount = find_mount_below(source)) {
    throw Error(ErrorKind::unsupported,
                fmt::format("{} is a mount below {}, and a copy-on-write view cannot include it; "
                            "unmount it, or choose a folder without mounts",
                            mount->mount_point, source));
  }
  add({PlacementKind::host_path, target, source}, owner);
}

void Layout::add_read_only_overlay(const std::string& target, std::vector<std::string> layers) {
  if (layers.size() == 1) {
    // With no upper layer, overlayfs wants two lower ones. The empty one goes on top, because in
    // all but the last, a folder that cannot be read cannot even be looked up.
    layers.insert(layers.begin(), private_path("empty"));
    add_folder(layers.front());
  }
  add({PlacementKind::file_system, target, "overlay", lower_option(layers)});
}

bool Layout::cut_off_sockets(const std::string& folder, const std::string& top_layer) {
  if (real_path(folder) != folder || find_mount_below(folder) != nullptr) {
    return false;
  }
  add_read_only_overlay(folder,
                        top_layer.empty() ? std::vector{folder} : std::vector{top_layer, folder});
  placements_.back().optional = true;
  return true;
}

std::string Layout::add_writable_overlay(const std::string& target,
                                         const std::vector<std::string>& layers,
                                         const std::string& name) {
  std::string upper = private_path("files/" + name);
  const std::string work = private_path("files/work/" + name);
  add_folder(upper);
  add_folder(work);
  // Without `volatile`, unmounting would sync the host's whole file system.
  add({PlacementKind::file_system, target, "overlay",
       fmt::format("{},upperdir=.{},workdir=.{},volatile", lower_option(layers), upper, work),
       true});
  return upper;
}

}  // namespace provost
