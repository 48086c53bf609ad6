#include "execution/providers/local/containment/hiding_layer.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/glob.h"

namespace provost {
namespace {

// The overlay shows the mode and owner of the top layer that has a folder, so they are copied.
void mirror_folder(int layer, int base, const std::string& path) {
  if (path.empty() || status_of(layer, path)) {
    return;
  }
  mirror_folder(layer, base, parent_of(path));
  const auto status = status_of(base, path);
  check_call(mkdirat(layer, path.c_str(), status ? status->st_mode & 07777 : 0755), "hide in",
             path);
  if (status) {
    // An owner that the sandbox does not have cannot be set.
    [[maybe_unused]] const int result =
        fchownat(layer, path.c_str(), status->st_uid, status->st_gid, AT_SYMLINK_NOFOLLOW);
  }
}

}  // namespace

void make_hiding_layer(const std::string& layer, const std::string& base,
                       const std::vector<std::string>& patterns) {
  const std::vector<Glob> globs = compile_globs(patterns);
  const Descriptor layer_folder = open_folder(layer);
  const Descriptor base_folder = open_folder(base);
  std::vector<std::string> pending{""};
  while (!pending.empty()) {
    const std::string folder = std::move(pending.back());
    pending.pop_back();
    const Descriptor opened = open_beneath(base_folder.get(), folder, O_RDONLY | O_DIRECTORY);
    if (!opened && errno == ENOENT) {
      continue;
    }
    if (!opened && (errno != EACCES || folder.empty())) {
      throw SystemError(errno, "look for files to hide in", folder);
    }
    const auto hide = [&](const std::string& path) {
      mirror_folder(layer_folder.get(), base_folder.get(), parent_of(path));
      check_call(mknodat(layer_folder.get(), path.c_str(), S_IFCHR, 0), "hide", path);
    };
    if (!opened) {
      // Names in a folder that cannot be listed could still be guessed.
      hide(folder);
      continue;
    }
    for (const FolderEntry& entry : list_folder(opened.get())) {
      const std::string path = folder.empty() ? entry.name : folder + "/" + entry.name;
      const auto any_glob = [&](auto test) {
        return std::ranges::any_of(globs, [&](const Glob& glob) { return (glob.*test)(path); });
      };
      if (any_glob(entry.type == DT_DIR ? &Glob::matches_all_below : &Glob::matches)) {
        hide(path);
      } else if (entry.type == DT_DIR && any_glob(&Glob::may_match_below)) {
        pending.push_back(path);
      }
    }
  }
}

}  // namespace provost
