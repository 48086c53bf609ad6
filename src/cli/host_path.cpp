#include "cli/host_path.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include <climits>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace provost::cli {
namespace {

constexpr std::size_t largest_input_file = 16 * mebibyte;

}  // namespace

std::string current_folder() {
  std::array<char, PATH_MAX> path;
  if (getcwd(path.data(), path.size()) == nullptr) {
    throw SystemError(errno, "find the current folder");
  }
  return path.data();
}

std::string absolute_path(const std::string& path, const std::string& base) {
  std::string whole = path;
  if (!path.starts_with('/')) {
    whole = (base.empty() ? current_folder() : base) + "/" + path;
  }
  std::string result;
  for (const std::string& part : split(whole, '/')) {
    if (part == "..") {
      result = parent_of(real_path(result).value_or(result));
      result = result == "/" ? "" : result;
    } else if (part != ".") {
      result += "/" + part;
    }
  }
  return result.empty() ? "/" : result;
}

std::vector<std::string> tool_folders(std::string_view search_path) {
  std::vector<std::string> folders;
  for (std::string& entry : split(search_path, ':')) {
    if (entry.starts_with('/') && std::ranges::count(folders, entry) == 0) {
      folders.push_back(std::move(entry));
    }
  }
  return folders;
}

InputFile InputFile::read(const std::string& path) {
  if (path == "-") {
    const std::string name = "standard input";
    return {name, "", read_to_end(STDIN_FILENO, largest_input_file, name)};
  }
  // A pipe, as from <(...), lies in no folder that its author could mean.
  const std::optional<struct stat> status = status_of(real_path(path).value_or(""));
  const bool is_regular = status && S_ISREG(status->st_mode);
  return {path, is_regular ? parent_of(absolute_path(path)) : "",
          read_file(path, largest_input_file)};
}

}  // namespace provost::cli
