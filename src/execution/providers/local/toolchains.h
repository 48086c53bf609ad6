// Language toolchains that are installed outside the system folders, mostly under a home: pyenv,
// nvm, rustup, conda and their like. Only the installation itself is shown, never the folder
// around it, and the credential files that such installations can hold are covered.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace provost {

struct Toolchains {
  std::vector<std::string> folders;        // real host paths; none lies within another
  std::vector<std::string> covered_files;  // within those
  std::vector<std::string> variables;      // NAME=VALUE, by which their managers find them
  std::vector<std::string> search_path;    // the entries that lead somewhere inside, as real paths
};

// `is_shown` tells what is visible anyway. `is_private` tells folders that must never be shown
// whole.
using PathTest = std::function<bool(std::string_view real_path)>;
Toolchains find_toolchains(const std::vector<std::string>& tool_path, const PathTest& is_shown,
                           const PathTest& is_private);

}  // namespace provost
