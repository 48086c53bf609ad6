#include "execution/providers/local/containment/file_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/unix_socket.h"
#include "execution/providers/local/containment/hiding_layer.h"
#include "execution/providers/local/containment/image_paths.h"
#include "execution/providers/local/containment/mount_tree.h"

namespace provost {
namespace {

// The new root covers this folder until it becomes the root. It exists, and no placement needs it.
constexpr const char* staging_folder = "/proc";

// The tree is built in the current folder.
std::string staged(std::string_view path) {
  return std::string(path.substr(1));
}

std::string staged_in_image(std::string_view path) {
  const std::string root = staged(image_root);
  const std::string real = follow_links(path, [&](const std::string& reached) {
    const auto status = status_of(root + reached);
    return status && S_ISLNK(status->st_mode) ? std::optional(read_link(AT_FDCWD, root + reached))
                                              : std::nullopt;
  });
  if (real == "/") {
    throw Error("cannot mount on " + std::string(path) + ", which in this image leads to /");
  }
  return root + real;
}

// Kept files may hold symlinks that an earlier command planted, so none is followed.
void make_mount_point(const std::string& path, bool is_folder) {
  Descriptor found = open_beneath(AT_FDCWD, path, O_PATH);
  if (found) {
    return;
  }
  if (errno != ENOENT) {
    throw SystemError(errno, "reach the mount point", "/" + path);
  }
  if (const std::string parent = parent_of(path); !parent.empty()) {
    make_mount_point(parent, true);
  }
  check_call(is_folder ? mkdir(path.c_str(), 0755) : mknod(path.c_str(), S_IFREG | 0644, 0),
             "make the mount point", "/" + path);
}

void attach(const Descriptor& tree, const std::string& target) {
  const auto status = status_of(tree.get(), "");
  make_mount_point(target, status && S_ISDIR(status->st_mode));
  attach_mount_tree(tree.get(), target);
}

void mount_new(const Placement& placement, const std::string& target) {
  make_mount_point(target, true);
  const char* type = placement.source.c_str();
  const unsigned long flags = MS_NOSUID | (placement.source == "devpts" ? 0 : MS_NODEV) |
                              (placement.writable ? 0 : MS_RDONLY);
  check_call(mount(type, target.c_str(), type, flags, placement.options.c_str()),
             "mount " + placement.source + " on", placement.target);
}

void cover(const std::string& target) {
  const auto status = status_of(target);
  if (!status && errno == EACCES) {
    return;
  }
  if (status && S_ISDIR(status->st_mode)) {
    check_call(mount("tmpfs", target.c_str(), "tmpfs", MS_RDONLY, "mode=755"), "cover",
               "/" + target);
  } else {
    attach_mount_tree(copy_mount_tree("dev/null", false).get(), target);
  }
}

void make_file(const Placement& placement, const std::vector<Descriptor>& trees,
               const std::string& target) {
  make_mount_point(target, false);
  if (!placement.tree) {
    write_file(target, placement.source);
    return;
  }
  const Descriptor file = open_file(target, O_WRONLY);
  read_blocks(trees.at(*placement.tree).get(),
              [&](std::string_view block) { write_all(file.get(), block); });
}

// Symlinks are followed as a command would follow them: the system's own often lead to such files.
void replace(const Placement& placement) {
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
  long number = -1;
  // A rename or a mount anywhere on the host can make the kernel unsure about a "..".
  do {
    number = syscall(SYS_openat2, AT_FDCWD, placement.target.c_str(), &how, sizeof how);
  } while (number < 0 && errno == EAGAIN);
  if (number < 0 && (errno == ENOENT || errno == ENOTDIR)) {
    return;
  }
  const Descriptor found(static_cast<int>(check_call(number, "find", placement.target)));
  check_call(move_mount(copy_mount_tree(staged(placement.source), false).get(), "", found.get(), "",
                        MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
             "replace", placement.target);
}

void set_attributes(const Placement& placement, const std::string& target) {
  if (placement.owner) {
    check_call(lchown(target.c_str(), placement.owner->uid, placement.owner->gid), "hand over",
               placement.target);
  }
  if (placement.mode) {
    check_call(chmod(target.c_str(), *placement.mode), "set the mode of", placement.target);
  }
}

void hand_over(const std::string& top, uid_t from, Ids to) {
  const Descriptor top_folder = open_folder(top);
  for (std::vector<std::string> pending{""}; !pending.empty();) {
    const std::string path = std::move(pending.back());
    pending.pop_back();
    const Descriptor folder = open_beneath(top_folder.get(), path, O_RDONLY | O_DIRECTORY);
    for (const FolderEntry& entry :
         folder ? list_folder(folder.get()) : std::vector<FolderEntry>()) {
      const auto status = status_of(folder.get(), entry.name);
      if (status && status->st_uid == from) {
        check_call(fchownat(folder.get(), entry.name.c_str(), to.uid, to.gid, AT_SYMLINK_NOFOLLOW),
                   "hand over", path_below(path, entry.name));
      }
      if (entry.type == DT_DIR) {
        pending.push_back(path_below(path, entry.name));
      }
    }
  }
  check_call(fchown(top_folder.get(), to.uid, to.gid), "hand over", "/" + top);
}

void place(const Placement& placement, std::vector<Descriptor>& trees,
           const std::vector<std::string>& hide) {
  const std::string target =
      placement.in_image ? staged_in_image(placement.target) : staged(placement.target);
  switch (placement.kind) {
    case PlacementKind::host_path:
      attach(placement.tree ? std::exchange(trees.at(*placement.tree), {})
                            : copy_mount_tree(placement.source, placement.writable),
             target);
      break;
    case PlacementKind::inner_path:
      attach(copy_mount_tree(staged(placement.source), placement.writable), target);
      break;
    case PlacementKind::file_system:
      mount_new(placement, target);
      break;
    case PlacementKind::folder:
      make_mount_point(target, true);
      set_attributes(placement, target);
      break;
    case PlacementKind::symlink:
      make_mount_point(parent_of(target), true);
      check_call(symlink(placement.source.c_str(), target.c_str()), "link", placement.target);
      set_attributes(placement, target);
      break;
    case PlacementKind::file:
      make_file(placement, trees, target);
      set_attributes(placement, target);
      break;
    case PlacementKind::replacement:
      replace(placement);
      break;
    case PlacementKind::covering:
      cover(target);
      break;
    case PlacementKind::hiding_layer:
      make_mount_point(target, true);
      make_hiding_layer(target, staged(placement.source), hide);
      break;
    case PlacementKind::inner_folder:
      attach(copy_mount_tree(staged(placement.source), true), target);
      make_mount_read_only(target);
      break;
    case PlacementKind::unmounting:
      check_call(umount2(target.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW), "unmount",
                 placement.target);
      break;
    case PlacementKind::handover:
      hand_over(target, parse_number<uid_t>(placement.source).value(), placement.owner.value());
      break;
  }
}

}  // namespace

void begin_file_tree() {
  check_call(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make mounts private");
  check_call(mount("tmpfs", staging_folder, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755"),
             "mount the root");
  check_call(chdir(staging_folder), "enter the root");
}

void extend_file_tree(const std::vector<Placement>& placements, std::vector<Descriptor>& trees,
                      const std::vector<std::string>& hide) {
  for (const Placement& placement : placements) {
    try {
      place(placement, trees, hide);
    } catch (const SystemError&) {
      if (!placement.optional) {
        throw;
      }
    }
  }
}

Descriptor listen_in_file_tree(std::string_view path) {
  make_mount_point(parent_of(staged(path)), true);
  Descriptor listener = listen_on_path(staged(path));
  check_call(chmod(staged(path).c_str(), 0666), "open up", path);
  return listener;
}

void enter_file_tree() {
  // The folder's owner could undo this, were the root not read-only.
  check_call(chmod(staged(private_folder).c_str(), 0), "close", private_folder);
  make_mount_read_only(".");
  check_call(syscall(SYS_pivot_root, ".", "."), "change the root");
  check_call(umount2(".", MNT_DETACH), "let go of the host's mounts");
  check_call(chdir("/"), "enter the root");
}

}  // namespace provost
