#include "execution/providers/local/containment/mount_tree.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

namespace provost {

Descriptor copy_mount_tree(const std::string& path, bool writable) {
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  const Descriptor source(static_cast<int>(
      check_call(syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how), "open", path)));
  constexpr unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH;
  Descriptor tree(check_call(open_tree(source.get(), "", flags), "mount", path));
  mount_attr attributes{.attr_set = MOUNT_ATTR_NOSUID | (writable ? 0U : MOUNT_ATTR_RDONLY),
                        .propagation = MS_PRIVATE};
  check_call(
      mount_setattr(tree.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes),
      "restrict the mount of", path);
  return tree;
}

bool map_tree_owners(int tree, int user_namespace) {
  mount_attr attributes{.attr_set = MOUNT_ATTR_IDMAP,
                        .userns_fd = static_cast<unsigned>(user_namespace)};
  return mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes) == 0;
}

void attach_mount_tree(int tree, const std::string& target) {
  check_call(move_mount(tree, "", AT_FDCWD, target.c_str(), MOVE_MOUNT_F_EMPTY_PATH), "mount on",
             target);
}

void make_mount_read_only(const std::string& path) {
  mount_attr attributes{.attr_set = MOUNT_ATTR_RDONLY};
  check_call(mount_setattr(AT_FDCWD, path.c_str(), 0, &attributes, sizeof attributes),
             "make read-only", path);
}

}  // namespace provost
