// Where this daemon may make cgroups: only below its own, on cgroup v1 or v2.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/enum_names.h"
#include "execution/providers/local/mount_table.h"

namespace provost {

enum class Controller : std::uint8_t { memory, pids, cpu };
constexpr auto names_of(Controller) {
  return names("memory", "pids", "cpu");
}

struct CgroupParent {
  std::string folder;
  bool is_v2 = false;
  std::string hierarchy;  // v1: the controllers that are mounted together, as in "cpu,cpuacct"

  static void describe(auto& self, auto& field) {
    field("folder", self.folder);
    field("is_v2", self.is_v2);
    field("hierarchy", self.hierarchy);
  }
};

using CgroupParents = std::map<Controller, CgroupParent>;

// The cgroups that a process with this /proc/self/cgroup is in, whether or not it may use them.
CgroupParents locate_own_cgroups(std::string_view membership,
                                 const std::vector<MountEntry>& mounts);

// Those that the daemon can use. On v2 this moves the daemon into a child cgroup, because one that
// hands out controllers may hold no process; call it before starting any other.
CgroupParents claim_own_cgroups();

// How to get a cgroup that the daemon can use.
std::string cgroup_fix();

}  // namespace provost
