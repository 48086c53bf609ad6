// A layer in memory on top of an image's own, for what Provost adds to the system. Being a lower
// layer, it is no change of the environment, and root inside can replace its files like any others.
#pragma once

#include <set>
#include <string>

#include "execution/providers/local/image_view.h"
#include "execution/providers/local/layout.h"

namespace provost {

// Paths are absolute, as inside. What cannot be added because the image has a file on the way to
// it, or a folder that is closed to the daemon, is left out.
class GeneratedLayer {
 public:
  GeneratedLayer(ImageView& image, IdMapping& ids, Layout& layout);

  const std::string& path() const { return path_; }

  // If the image has it, it keeps its own mode and owner. False if it is something else.
  bool add_folder(std::string_view path, unsigned mode = 0755, Ids owner = {0, 0});

  // These cover what the image has under that name, even a symlink.
  void add_file(const std::string& path, const std::string& content);
  void add_symlink(const std::string& path, const std::string& target);

 private:
  bool add_real_folder(const std::string& path, unsigned mode, Ids owner);
  void add_entry(Placement placement);
  std::optional<Ids> if_possible(Ids owner) const;

  ImageView& image_;
  IdMapping& ids_;
  Layout& layout_;
  std::string path_ = private_path("generated");
  std::set<std::string> folders_{"/"};
  std::set<std::string> entries_;
};

}  // namespace provost
