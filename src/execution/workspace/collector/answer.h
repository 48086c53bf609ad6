// The collector's answer, written as the frames of contract/collection.h.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "contract/collection.h"
#include "execution/workspace/patch/tree_entry.h"

namespace provost {

class Answer {
 public:
  explicit Answer(int output, bool shows_packed = false, bool shows_binary_files = false)
      : output_(output), shows_packed_(shows_packed), shows_binary_files_(shows_binary_files) {}

  // The sink takes the item's bytes until the next item begins.
  ByteSink begin_item(ArtifactKind kind, const std::string& path);

  // So that the daemon can look for secrets without unpacking anything.
  bool shows_packed() const { return shows_packed_; }
  void show_packed(std::string_view bytes) const;

  void warn(std::string text);
  // Warnings with the same text become one, which names the first few paths and counts the rest.
  void warn_about(std::string_view path, const std::string& text);

  // Adds the warnings to the summary.
  void finish(const std::vector<Change>& changes, CollectSummary summary);

 private:
  struct PathList {
    std::vector<std::string> shown;
    std::size_t count = 0;
  };

  void add_data(std::string_view bytes);
  void flush_data();
  void send(CollectFrame type, std::string_view payload) const;

  int output_;
  bool shows_packed_;
  bool shows_binary_files_;
  std::string data_;
  std::vector<std::string> warnings_;
  std::map<std::string, PathList> path_warnings_;
};

}  // namespace provost
