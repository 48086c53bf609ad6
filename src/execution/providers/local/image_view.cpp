#include "execution/providers/local/image_view.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cerrno>
#include <ranges>
#include <tuple>

#include <climits>

#include "base/files.h"
#include "base/text.h"
#include "execution/providers/local/containment/image_paths.h"
#include "execution/providers/local/unpacker/unpack.h"

namespace provost {
namespace {

bool is_opaque(int files, const std::string& path) {
  const Descriptor folder = open_beneath(files, path, O_RDONLY | O_DIRECTORY);
  char value = 0;
  return fgetxattr(folder.get(), "user.overlay.opaque", &value, 1) == 1 && value == 'y';
}

auto rights_in(const struct stat& status) {
  return std::tuple(status.st_mode, status.st_uid, status.st_gid);
}

}  // namespace

ImageView::ImageView(const std::vector<std::string>& layers) {
  for (const std::string& folder : layers | std::views::reverse) {
    // Overlayfs refuses a layer twice, and the upper copy covers the lower.
    if (std::ranges::count(layers_, folder, &Layer::folder) > 0) {
      continue;
    }
    Layer& layer = layers_.emplace_back(Layer{folder, open_folder(folder + "/files"), {}});
    for (const std::string& path :
         split(read_file(folder + "/implied", longest_implied_list), '\0')) {
      layer.implied.insert("/" + path);
    }
    // Overlayfs does not look for this mark on a layer's top.
    if (is_opaque(layer.files.get(), "")) {
      break;
    }
  }
  std::vector<Found>& top = found_["/"];
  for (const Layer& layer : layers_) {
    top.push_back({&layer, status_of(layer.files.get(), "").value()});
  }
}

std::vector<std::string> ImageView::layers() const {
  std::vector<std::string> folders;
  for (const Layer& layer : layers_) {
    folders.push_back(layer.folder);
  }
  return folders;
}

std::string ImageView::resolve(std::string_view path) {
  return follow_links(path, [&](const std::string& reached) -> std::optional<std::string> {
    const std::vector<Found>& found = find(reached);
    if (found.empty() || !S_ISLNK(found.front().status.st_mode)) {
      return std::nullopt;
    }
    return read_link(found.front().layer->files.get(), reached.substr(1));
  });
}

std::optional<struct stat> ImageView::status(const std::string& path) {
  const std::vector<Found>& found = find(path);
  if (found.empty()) {
    return std::nullopt;
  }
  const auto stated = std::ranges::find_if(
      found, [&](const Found& one) { return !one.layer->implied.contains(path); });
  return (stated == found.end() ? found.front() : *stated).status;
}

std::optional<std::string> ImageView::read(std::string_view path, std::size_t longest) {
  const std::string real = resolve(path);
  const std::vector<Found>& found = find(real);
  if (found.empty() || !S_ISREG(found.front().status.st_mode) ||
      static_cast<std::size_t>(found.front().status.st_size) > longest) {
    return std::nullopt;
  }
  const Descriptor file = open_beneath(found.front().layer->files.get(), real.substr(1), O_RDONLY);
  return file ? std::optional(read_to_end(file.get(), longest, real)) : std::nullopt;
}

std::vector<std::string> ImageView::list(std::string_view path) {
  const std::string real = resolve(path);
  std::set<std::string> entries;
  for (const Found& one : find(real)) {
    const Descriptor folder = open_beneath(
        one.layer->files.get(), real == "/" ? "." : real.substr(1), O_RDONLY | O_DIRECTORY);
    for (FolderEntry& entry : folder ? list_folder(folder.get()) : std::vector<FolderEntry>()) {
      entries.insert(std::move(entry.name));
    }
  }
  std::erase_if(entries, [&](const std::string& name) {
    return find((real == "/" ? real : real + "/") + name).empty();
  });
  return {entries.begin(), entries.end()};
}

std::vector<std::string> ImageView::misstated_folders() {
  std::vector<std::string> folders;
  for (const Layer& layer : layers_) {
    for (const std::string& path : layer.implied) {
      const std::vector<Found>& found = find(path);
      if (found.size() > 1 && found.front().layer == &layer &&
          rights_in(found.front().status) != rights_in(status(path).value())) {
        folders.push_back(path);
      }
    }
  }
  return folders;
}

bool ImageView::is_closed(const std::string& path) {
  find(path);
  return closed_.contains(path);
}

const std::vector<ImageView::Found>& ImageView::find(const std::string& path) {
  const std::string key = path.size() < PATH_MAX && path.starts_with('/') ? path : "";
  if (const auto known = found_.find(key); known != found_.end()) {
    return known->second;
  }
  return found_.emplace(key, key.empty() ? std::vector<Found>() : look_up(key)).first->second;
}

std::vector<ImageView::Found> ImageView::look_up(const std::string& path) {
  std::vector<Found> found;
  const std::vector<Found>& parents = find(parent_of(path));
  if (closed_.contains(parent_of(path))) {
    closed_.insert(path);
  }
  for (const Found& parent : parents) {
    if (!S_ISDIR(parent.status.st_mode)) {
      break;
    }
    const int files = parent.layer->files.get();
    const Descriptor entry = open_beneath(files, path.substr(1), O_PATH | O_NOFOLLOW);
    if (!entry) {
      if (errno == EACCES) {
        closed_.insert(path);
      }
      continue;
    }
    const struct stat status = status_of(entry.get(), "").value();
    const bool is_folder = S_ISDIR(status.st_mode);
    const bool is_whiteout = S_ISCHR(status.st_mode);
    if (is_folder || (found.empty() && !is_whiteout)) {
      found.push_back({parent.layer, status});
    }
    if (!is_folder || (&parent != &parents.back() && is_opaque(files, path.substr(1)))) {
      break;
    }
  }
  return found;
}

}  // namespace provost
