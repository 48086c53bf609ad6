// The patterns of one .gitignore or info/exclude file, read as git reads them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace provost {

class IgnoreFile {
 public:
  explicit IgnoreFile(std::string_view content);

  // What the last matching pattern says of this very path, whatever holds for its folders.
  // `names` is the path from the file's own folder.
  std::optional<bool> ignores(std::span<const std::string> names, bool is_folder) const;

 private:
  struct Pattern {
    std::vector<std::string> parts;
    bool is_negated = false;
    bool is_anchored = false;
    bool needs_folder = false;
  };

  std::vector<Pattern> patterns_;  // the last one first
};

}  // namespace provost
