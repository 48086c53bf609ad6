#include "execution/workspace/files/place.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace provost {

FilePlace FilePlace::make_way_to(const std::string& path) {
  const std::size_t slash = path.rfind('/', path.find_last_not_of('/'));
  const std::string folder =
      slash == std::string::npos ? "." : path.substr(0, std::max<std::size_t>(slash, 1));
  if (!leads_to_folder(folder)) {
    make_folders(folder, 0777);
  }
  return {open_folder(folder), last_part_of(path)};
}

std::string last_part_of(std::string_view path) {
  const std::vector<std::string> parts = split(path, '/');
  return parts.empty() || parts.back() == ".." ? "." : parts.back();
}

std::string with_home(const std::string& path, const std::string& home) {
  return path == "~" || path.starts_with("~/") ? home + path.substr(1) : path;
}

bool leads_to_folder(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

}  // namespace provost
