#include "execution/workspace/collector/base_conflicts.h"

#include <fcntl.h>

#include "base/files.h"
#include "base/text.h"

namespace provost {
namespace {

bool is_since(const timespec& stamp, Time time) {
  // Compared apart, because a file's time can lie too far off to count in microseconds.
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const auto fraction = std::chrono::nanoseconds(time - seconds);
  return std::pair<std::int64_t, std::int64_t>(stamp.tv_sec, stamp.tv_nsec) >=
         std::pair<std::int64_t, std::int64_t>(seconds.time_since_epoch().count(),
                                               fraction.count());
}

}  // namespace

bool base_changed_since(Time mounted_at, int base, const std::string& path, const TreeEntry& before,
                        bool was_copied_up) {
  Descriptor folder = duplicate(base);
  std::optional<struct stat> status = status_of(base, "");
  bool is_reached = true;
  for (const std::string& name : split(parent_of(path), '/')) {
    folder = open_beneath(folder.get(), name, O_PATH | O_DIRECTORY);
    is_reached = static_cast<bool>(folder);
    if (!is_reached) {
      break;
    }
    // Moving a folder into place changes its ctime alone, and no time of what it holds.
    status = status_of(folder.get(), "");
    if (!status ||
        (is_since(status->st_ctim, mounted_at) && !is_since(status->st_mtim, mounted_at))) {
      return true;
    }
  }
  const std::optional<struct stat> entry =
      is_reached ? status_of(folder.get(), path.substr(path.rfind('/') + 1)) : std::nullopt;
  if (entry) {
    return is_since(entry->st_ctim, mounted_at);
  }
  // The file came from the base, which lacks it now: the user deleted it, unless the action
  // renamed it and its folder in the base has been left alone.
  return before.has_content() ||
         (was_copied_up && (!status || is_since(status->st_ctim, mounted_at)));
}

}  // namespace provost
