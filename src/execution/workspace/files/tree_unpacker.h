// Writes the tree in a stream that it does not trust. Each file appears whole or not at all, and no
// symlink below the destination is followed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/frame.h"
#include "execution/workspace/files/staged_file.h"
#include "execution/workspace/files/tree_stream.h"

namespace provost {

class DamagedStream : public Error {
 public:
  using Error::Error;
};

class TreeUnpacker {
 public:
  // As with `cp -r`, the tree goes into a destination that is a folder or ends in a slash, and
  // else becomes it. With `top_name`, the stream has no say in what its top is called there.
  explicit TreeUnpacker(std::string destination, std::optional<std::string> top_name = {})
      : destination_(std::move(destination)), top_name_(std::move(top_name)) {}

  void feed(std::string_view bytes);
  // Feeds all the rest of the input.
  void feed_from(int input);
  // Throws DamagedStream unless the stream was whole.
  void finish() const;

 private:
  struct Folder {
    Descriptor descriptor;
    std::string path;
    std::optional<TreeItem> made;  // absent: it was there before, and keeps its mode
  };

  void take_frames();
  void take(const Frame& frame);
  void begin_item(TreeFrame type, TreeItem item);
  void open_destination(TreeItem& top);
  void enter_folder(TreeItem item, const std::string& path);
  void leave_folder();
  void end_file(std::string_view checksum);

  std::string destination_;
  std::optional<std::string> top_name_;
  FrameDecoder decoder_;
  std::vector<Folder> folders_;  // the first holds the top
  std::optional<StagedFile> file_;
  TreeItem file_item_;
  Checksum checksum_;
  bool has_ended_ = false;
};

}  // namespace provost
