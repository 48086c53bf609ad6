#include "execution/providers/local/opt_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"
#include "contract/screen_packages.h"

namespace provost {
namespace {

constexpr const char* opt_folder = "/opt";

// An overlay would show what the mounts below /opt cover, so each entry is placed on its own.
void gather_entries_of_opt(Layout& layout) {
  for (const FolderEntry& entry : list_folder(open_folder(opt_folder).get())) {
    const std::string path = path_below(opt_folder, entry.name);
    const bool is_link = entry.type == DT_LNK;
    layout.add({.kind = is_link ? PlacementKind::symlink : PlacementKind::inner_path,
                .target = private_path(path.substr(1)),
                .source = is_link ? read_link(AT_FDCWD, path) : path,
                .optional = true});
  }
}

}  // namespace

void lay_out_opt(Layout& layout) {
  if (!status_of(packaged_novnc_folder) || status_of(expected_novnc_folder)) {
    layout.cut_off_sockets(opt_folder);
    return;
  }
  const std::string additions = private_path("opt");
  layout.add({PlacementKind::symlink, additions + "/noVNC", packaged_novnc_folder});
  if (!status_of(opt_folder)) {
    layout.add({PlacementKind::inner_path, opt_folder, additions});
  } else if (!layout.cut_off_sockets(opt_folder, additions) &&
             real_path(opt_folder) == opt_folder && access(opt_folder, R_OK) == 0) {
    gather_entries_of_opt(layout);
    layout.add({PlacementKind::inner_path, opt_folder, additions});
  }
}

}  // namespace provost
