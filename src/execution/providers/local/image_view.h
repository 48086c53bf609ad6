// What an image's layers show together, worked out as overlayfs would, without mounting them. The
// kernel never follows a symlink of theirs here. Paths are absolute, as inside.
#pragma once

#include <sys/stat.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/descriptor.h"

namespace provost {

class ImageView {
 public:
  // The folders of layers (image_folder.h), lowest first.
  explicit ImageView(const std::vector<std::string>& layers);

  // Those that show, top first and each once.
  std::vector<std::string> layers() const;

  // With every symlink followed. It need not exist.
  std::string resolve(std::string_view path);
  // Only the last part of the path may be a symlink, which is not followed. A folder that a layer
  // only implies is as the next layer below has it.
  std::optional<struct stat> status(const std::string& path);
  // Nothing unless the path leads to a regular file of at most `longest` bytes.
  std::optional<std::string> read(std::string_view path, std::size_t longest);
  // The names that show in a folder, sorted.
  std::vector<std::string> list(std::string_view path);

  // Folders to which overlayfs would give another mode or owner than status() does.
  std::vector<std::string> misstated_folders();

  // Whether the path is in a folder where the daemon may not look, as with subordinate ids. What
  // the other methods say of it may then be wrong.
  bool is_closed(const std::string& path);

 private:
  struct Layer {
    std::string folder;
    Descriptor files;
    std::set<std::string> implied;
  };
  struct Found {
    const Layer* layer;
    struct stat status;
  };

  // Top first: one entry, or the folders that are merged.
  const std::vector<Found>& find(const std::string& path);
  std::vector<Found> look_up(const std::string& path);

  std::vector<Layer> layers_;
  std::map<std::string, std::vector<Found>> found_;
  std::set<std::string> closed_;
};

}  // namespace provost
