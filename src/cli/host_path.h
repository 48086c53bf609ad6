// The paths of this machine that go into a proposal. The daemon has a working folder of its own,
// so they must be absolute.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace provost::cli {

std::string current_folder();

// `base` is absolute, or empty for the current folder. Symlinks stay unless `..` comes after one.
std::string absolute_path(const std::string& path, const std::string& base = {});

// The absolute entries of a PATH value, each once.
std::vector<std::string> tool_folders(std::string_view search_path);

// A file that the user named; `-` is standard input.
struct InputFile {
  std::string name;    // for messages
  std::string folder;  // what relative paths in it start from, as a `base` above
  std::string text;

  static InputFile read(const std::string& path);
};

}  // namespace provost::cli
