#include "execution/workspace/files/tree_packer.h"

#include <fcntl.h>

#include <algorithm>

#include "base/codec.h"
#include "base/frame.h"
#include "execution/workspace/files/place.h"

namespace provost {
namespace {

constexpr std::size_t packing_block_size = 256 * kibibyte;

std::uint64_t microseconds_of(const timespec& time) {
  const std::int64_t seconds =
      std::clamp<std::int64_t>(time.tv_sec, 0, (codec::largest_integer / 1'000'000) - 1);
  return (seconds * 1'000'000) + (time.tv_nsec / 1000);
}

}  // namespace

TreePacker::TreePacker(const std::string& path, std::function<void(const std::string&)> left_out)
    : left_out_(std::move(left_out)), block_(packing_block_size, '\0') {
  add_item(AT_FDCWD, path, last_part_of(path), path);
}

std::string_view TreePacker::next() {
  if (std::exchange(is_handed_out_, true)) {
    stream_.clear();
  }
  while (!has_ended_ && stream_.size() < packing_block_size) {
    if (file_) {
      add_data();
    } else if (folders_.empty()) {
      add_frame(TreeFrame::end);
      has_ended_ = true;
    } else {
      add_next_item();
    }
  }
  return stream_;
}

void TreePacker::add_next_item() {
  Folder& folder = folders_.back();
  if (folder.waiting.empty()) {
    folders_.pop_back();
    add_frame(TreeFrame::end_of_folder);
    return;
  }
  const std::string name = std::move(folder.waiting.back().name);
  folder.waiting.pop_back();
  try {
    add_item(folder.descriptor.get(), name, name, path_below(folder.path, name));
  } catch (const Error& error) {
    left_out_(error.what());
  }
}

void TreePacker::add_item(int parent, const std::string& entry, std::string name,
                          const std::string& path) {
  struct stat status{};
  check_call(fstatat(parent, entry.c_str(), &status, AT_SYMLINK_NOFOLLOW), "read", path);
  TreeItem item{std::move(name), status.st_mode & 0777, microseconds_of(status.st_mtim)};
  if (S_ISLNK(status.st_mode)) {
    item.target = read_link(parent, entry);
    add_frame(TreeFrame::symlink, to_json_text(item));
    return;
  }
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) {
    throw Error(ErrorKind::invalid, "cannot copy " + path + ": it is a device, a FIFO or a socket");
  }
  Descriptor opened(check_call(
      openat(parent, entry.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), "read", path));
  if (S_ISREG(status.st_mode)) {
    add_frame(TreeFrame::file, to_json_text(item));
    file_ = std::move(opened);
    return;
  }
  if (folders_.size() == deepest_tree) {
    throw Error(ErrorKind::too_large, "cannot copy " + path + ": it lies more than " +
                                          std::to_string(deepest_tree) + " folders deep");
  }
  std::vector<FolderEntry> entries = list_folder(opened.get());
  std::ranges::sort(entries, std::greater{}, &FolderEntry::name);
  add_frame(TreeFrame::folder, to_json_text(item));
  folders_.push_back({std::move(opened), path, std::move(entries)});
}

void TreePacker::add_data() {
  const std::string_view bytes(block_.data(), read_some(file_.get(), block_));
  if (bytes.empty()) {
    add_frame(TreeFrame::checksum, checksum_.take());
    file_.close();
    return;
  }
  checksum_.update(bytes);
  add_frame(TreeFrame::data, bytes);
}

void TreePacker::add_frame(TreeFrame type, std::string_view payload) {
  append_frame(stream_, {static_cast<std::uint8_t>(type), 0, payload});
}

}  // namespace provost
