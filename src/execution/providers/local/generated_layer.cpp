#include "execution/providers/local/generated_layer.h"

#include "base/files.h"

namespace provost {

GeneratedLayer::GeneratedLayer(ImageView& image, IdMapping& ids, Layout& layout)
    : image_(image), ids_(ids), layout_(layout) {
  layout_.add_folder(path_);
}

bool GeneratedLayer::add_folder(std::string_view path, unsigned mode, Ids owner) {
  return add_real_folder(image_.resolve(path), mode, owner);
}

void GeneratedLayer::add_file(const std::string& path, const std::string& content) {
  add_entry({.kind = PlacementKind::file, .target = path, .source = content});
}

void GeneratedLayer::add_symlink(const std::string& path, const std::string& target) {
  add_entry({.kind = PlacementKind::symlink, .target = path, .source = target});
}

// An overlay shows the mode and owner of the top layer that has a folder, so they are copied.
bool GeneratedLayer::add_real_folder(const std::string& path, unsigned mode, Ids owner) {
  if (folders_.contains(path)) {
    return true;
  }
  const auto status = image_.status(path);
  if ((status && !S_ISDIR(status->st_mode)) || entries_.contains(path) || image_.is_closed(path) ||
      !add_real_folder(parent_of(path), 0755, {0, 0})) {
    return false;
  }
  folders_.insert(path);
  layout_.add({.kind = PlacementKind::folder,
               .target = path_ + path,
               .owner = if_possible(status ? ids_.inside_ids_of(*status) : owner),
               .mode = status ? status->st_mode & 07777 : mode});
  return true;
}

void GeneratedLayer::add_entry(Placement placement) {
  const std::string folder = image_.resolve(parent_of(placement.target));
  const std::string path =
      (folder == "/" ? "" : folder) + placement.target.substr(placement.target.rfind('/'));
  if (add_real_folder(folder, 0755, {0, 0}) && !folders_.contains(path) &&
      entries_.insert(path).second) {
    placement.target = path_ + path;
    placement.owner = if_possible({0, 0});
    layout_.add(std::move(placement));
  }
}

std::optional<Ids> GeneratedLayer::if_possible(Ids owner) const {
  return ids_.has_many_ids() ? std::optional(owner) : std::nullopt;
}

}  // namespace provost
