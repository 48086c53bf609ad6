// The folder of an image that serves as the workspace.
#pragma once

#include <string>

#include "execution/providers/local/image_view.h"
#include "execution/providers/local/local_host.h"

namespace provost {

struct ImageWorkspace {
  std::string path;  // without symlinks; empty if the image has no such folder
  bool has_git = false;
  unsigned owner = 0;  // as seen inside

  static void describe(auto& self, auto& field) {
    field("path", self.path);
    field("has_git", self.has_git);
    field("owner", self.owner);
  }
};

// Asks a helper where the daemon may not look, as in /root under a subordinate id.
ImageWorkspace find_image_workspace(LocalHost& host, ImageView& image, const std::string& path);

// `provostd image-workspace`, which is that helper.
int image_workspace_main();

}  // namespace provost
