#include "execution/providers/local/device_planner.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

#include <set>

#include "base/error.h"
#include "base/files.h"
#include "execution/providers/local/containment/mount_tree.h"

namespace provost {
namespace {

// The host's node may be closed to the sandbox's ids, so it gets one of its own. That lies in a
// folder that only the daemon can enter.
Descriptor copy_node(const struct stat& device, const std::string& path) {
  remove_tree(path);
  check_call(mknod(path.c_str(), device.st_mode & S_IFMT, device.st_rdev), "make the device", path);
  check_call(chmod(path.c_str(), 0666), "open up", path);
  Descriptor tree = copy_mount_tree(path, false);
  mount_attr attributes{.attr_clr = MOUNT_ATTR_NODEV};
  check_call(mount_setattr(tree.get(), "", AT_EMPTY_PATH, &attributes, sizeof attributes),
             "allow the device", path);
  return tree;
}

}  // namespace

void lay_out_devices(const std::vector<std::string>& paths, const std::string& environment_folder,
                     const IdMapping& ids, Layout& layout) {
  // Slots may share a node, as GPUs share their control device.
  for (int number = 0; const std::string& path : std::set(paths.begin(), paths.end())) {
    const std::optional<std::string> real = real_path(path);
    const auto status = real ? status_of(*real) : std::nullopt;
    if (!status || !(S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode))) {
      throw Error(ErrorKind::unsupported,
                  path + " is no device node on this host; correct `devices` in the config");
    }
    if (ids.has_range()) {
      const std::string node = environment_folder + "/device-" + std::to_string(number++);
      layout.add({.kind = PlacementKind::host_path,
                  .target = path,
                  .tree = layout.add_descriptor(copy_node(*status, node))});
    } else if (access(real->c_str(), R_OK | W_OK) == 0) {
      layout.add({PlacementKind::host_path, path, *real});
    } else {
      throw Error(ErrorKind::unsupported,
                  "the daemon's user may not use " + path + "; add that user to its group");
    }
  }
}

}  // namespace provost
