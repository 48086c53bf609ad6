// Reads a tree as the frames of tree_stream.h. Follows no symlink, not even at the top, unless the
// path ends in a slash.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "execution/workspace/files/tree_stream.h"

namespace provost {

class TreePacker {
 public:
  // Throws if the top cannot be read. Anything below it that cannot is left out, and `left_out` is
  // told why.
  TreePacker(const std::string& path, std::function<void(const std::string&)> left_out);

  // More of the stream, valid until the next call. Empty at its end.
  std::string_view next();

 private:
  struct Folder {
    Descriptor descriptor;
    std::string path;
    std::vector<FolderEntry> waiting;
  };

  void add_item(int parent, const std::string& entry, std::string name, const std::string& path);
  void add_next_item();
  void add_data();
  void add_frame(TreeFrame type, std::string_view payload = {});

  std::function<void(const std::string&)> left_out_;
  std::vector<Folder> folders_;
  Descriptor file_;
  Checksum checksum_;
  std::string block_;
  std::string stream_;
  bool is_handed_out_ = false;
  bool has_ended_ = false;
};

}  // namespace provost
