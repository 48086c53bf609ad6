// The host's mounts, as /proc/self/mountinfo lists them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace provost {

struct MountEntry {
  std::string identity;  // its id and its device
  std::string root;      // the folder of its file system that is mounted
  std::string mount_point;
  std::string type;
  std::string options;  // of the file system

  bool operator==(const MountEntry&) const = default;
};

std::vector<MountEntry> parse_mount_table(std::string_view text);
std::vector<MountEntry> read_mount_table();

}  // namespace provost
