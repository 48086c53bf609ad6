#include "execution/workspace/files/tree_unpacker.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "base/codec.h"
#include "base/files.h"
#include "execution/workspace/files/place.h"

namespace provost {
namespace {

void require(bool is_sound) {
  if (!is_sound) {
    throw DamagedStream("the files were damaged on the way");
  }
}

TreeItem read_item(std::string_view text) {
  try {
    return from_json_text<TreeItem>(text, "an item");
  } catch (const Error&) {
    throw DamagedStream("the files were damaged on the way");
  }
}

bool is_plain_name(const std::string& name) {
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string::npos;
}

std::array<timespec, 2> times_of(const TreeItem& item) {
  return {{{.tv_nsec = UTIME_OMIT},
           {static_cast<time_t>(item.modified / 1'000'000),
            static_cast<long>(item.modified % 1'000'000 * 1000)}}};
}

void make_symlink(int folder, const TreeItem& item, const std::string& path) {
  const std::string temporary = temporary_file_name();
  check_call(symlinkat(item.target.c_str(), folder, temporary.c_str()), "write", path);
  if (renameat(folder, temporary.c_str(), folder, item.name.c_str()) < 0) {
    const int cause = errno;
    unlinkat(folder, temporary.c_str(), 0);
    throw SystemError(cause, "replace", path);
  }
}

}  // namespace

void TreeUnpacker::feed(std::string_view bytes) {
  decoder_.feed(bytes);
  take_frames();
}

void TreeUnpacker::feed_from(int input) {
  while (decoder_.feed_from(input)) {
    take_frames();
  }
}

void TreeUnpacker::finish() const {
  if (!has_ended_ || decoder_.has_partial_frame()) {
    throw DamagedStream("the copy was cut short; no partial file was left");
  }
}

void TreeUnpacker::take_frames() {
  while (true) {
    std::optional<Frame> frame;
    try {
      frame = decoder_.next();
    } catch (const Error&) {
      require(false);
    }
    if (!frame) {
      return;
    }
    take(*frame);
  }
}

void TreeUnpacker::take(const Frame& frame) {
  const auto type = frame.type_as<TreeFrame>();
  require(!has_ended_ &&
          file_.has_value() == (type == TreeFrame::data || type == TreeFrame::checksum));
  switch (type) {
    case TreeFrame::file:
    case TreeFrame::symlink:
    case TreeFrame::folder:
      begin_item(type, read_item(frame.payload));
      return;
    case TreeFrame::data:
      checksum_.update(frame.payload);
      file_->write(frame.payload);
      return;
    case TreeFrame::checksum:
      end_file(frame.payload);
      return;
    case TreeFrame::end_of_folder:
      leave_folder();
      return;
    case TreeFrame::end:
      require(folders_.size() == 1);
      has_ended_ = true;
      return;
  }
  require(false);
}

void TreeUnpacker::open_destination(TreeItem& top) {
  if (destination_.ends_with('/') && !leads_to_folder(destination_)) {
    make_folders(destination_.substr(0, destination_.find_last_not_of('/') + 1), 0777);
  }
  if (leads_to_folder(destination_)) {
    top.name = top_name_.value_or(top.name);
    folders_.push_back({open_folder(destination_), destination_});
    return;
  }
  FilePlace place = FilePlace::make_way_to(destination_);
  top.name = place.name;
  const std::size_t slash = destination_.rfind('/');
  folders_.push_back(
      {std::move(place.folder), slash == std::string::npos ? "" : destination_.substr(0, slash)});
}

void TreeUnpacker::begin_item(TreeFrame type, TreeItem item) {
  require(folders_.size() != 1);
  const bool is_top = folders_.empty();
  if (is_top) {
    open_destination(item);
  }
  require(is_plain_name(item.name) || (is_top && type == TreeFrame::folder && item.name == "."));
  item.mode &= 0777;
  const int parent = folders_.back().descriptor.get();
  const std::string path = path_below(folders_.back().path, item.name);
  if (type == TreeFrame::folder) {
    enter_folder(std::move(item), path);
  } else if (type == TreeFrame::symlink) {
    make_symlink(parent, item, path);
  } else {
    file_.emplace(parent, item.name, path);
    file_item_ = std::move(item);
  }
}

void TreeUnpacker::enter_folder(TreeItem item, const std::string& path) {
  require(folders_.size() <= deepest_tree);
  const int parent = folders_.back().descriptor.get();
  const bool is_new = mkdirat(parent, item.name.c_str(), 0700) == 0;
  if (!is_new && errno != EEXIST) {
    throw SystemError(errno, "make the folder", path);
  }
  Descriptor folder(
      openat(parent, item.name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder && (errno == ENOTDIR || errno == ELOOP)) {
    throw Error(ErrorKind::conflict,
                "cannot make the folder " + path + ": a file or a symlink has that name");
  }
  check_call(folder.get(), "enter", path);
  folders_.push_back(
      {std::move(folder), path, is_new ? std::optional(std::move(item)) : std::nullopt});
}

void TreeUnpacker::leave_folder() {
  require(folders_.size() > 1);
  const Folder& folder = folders_.back();
  if (folder.made) {
    futimens(folder.descriptor.get(), times_of(*folder.made).data());
    check_call(fchmod(folder.descriptor.get(), folder.made->mode), "set the mode of", folder.path);
  }
  folders_.pop_back();
}

void TreeUnpacker::end_file(std::string_view checksum) {
  if (checksum != checksum_.take()) {
    throw DamagedStream(path_below(folders_.back().path, file_item_.name) +
                        " was damaged on the way, and was not written");
  }
  futimens(file_->descriptor(), times_of(file_item_).data());
  file_->commit(file_item_.mode);
  file_.reset();
}

}  // namespace provost
