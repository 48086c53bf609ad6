#include "execution/providers/local/cgroup_parents.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr std::array all_controllers{Controller::memory, Controller::pids, Controller::cpu};

bool lists(std::string_view list, char separator, Controller controller) {
  return std::ranges::count(split(trim(list), separator), name_of(controller)) > 0;
}

std::optional<std::string> folder_of(const std::string& cgroup, const MountEntry& mount) {
  if (!is_within(cgroup, mount.root) || cgroup.starts_with("/..")) {
    return std::nullopt;
  }
  const std::string below = mount.root == "/" ? cgroup : cgroup.substr(mount.root.size());
  return mount.mount_point + (below == "/" ? "" : below);
}

// A line is "ID:CONTROLLERS:PATH", with no controllers for v2.
std::optional<CgroupParent> locate(Controller controller, const std::string& line,
                                   const std::vector<MountEntry>& mounts) {
  const std::size_t first = line.find(':') + 1;
  const std::size_t second = line.find(':', first);
  const std::string hierarchy = line.substr(first, second - first);
  const bool is_v2 = hierarchy.empty();
  if (!is_v2 && !lists(hierarchy, ',', controller)) {
    return std::nullopt;
  }
  for (const MountEntry& mount : mounts) {
    const bool fits = is_v2 ? mount.type == "cgroup2"
                            : mount.type == "cgroup" && lists(mount.options, ',', controller);
    if (const auto folder = fits ? folder_of(line.substr(second + 1), mount) : std::nullopt) {
      return CgroupParent{*folder, is_v2, hierarchy};
    }
  }
  return std::nullopt;
}

void hand_out_controllers(const std::string& folder, const CgroupParents& parents) {
  const bool is_root = !status_of(folder + "/cgroup.type");
  if (!is_root) {
    if (trim(read_file(folder + "/cgroup.procs")) != std::to_string(getpid())) {
      throw Error("other processes share the daemon's cgroup " + folder);
    }
    make_folders(folder + "/provostd", 0755);
    write_file(folder + "/provostd/cgroup.procs", "0");
  }
  for (const auto& [controller, parent] : parents) {
    if (parent.is_v2) {
      write_file(folder + "/cgroup.subtree_control", "+" + std::string(name_of(controller)));
    }
  }
}

}  // namespace

CgroupParents locate_own_cgroups(std::string_view membership,
                                 const std::vector<MountEntry>& mounts) {
  CgroupParents parents;
  for (const std::string& line : split(membership, '\n')) {
    for (const Controller controller : all_controllers) {
      // A controller that is mounted as v1 is absent from v2.
      const std::optional<CgroupParent> parent = locate(controller, line, mounts);
      if (parent && (!parent->is_v2 || !parents.contains(controller))) {
        parents[controller] = *parent;
      }
    }
  }
  return parents;
}

CgroupParents claim_own_cgroups() {
  CgroupParents parents = locate_own_cgroups(read_file_if_present("/proc/self/cgroup").value_or(""),
                                             read_mount_table());
  std::erase_if(parents, [](const auto& entry) {
    const auto& [controller, parent] = entry;
    return access(parent.folder.c_str(), W_OK) < 0 ||
           (parent.is_v2 &&
            !lists(read_file(parent.folder + "/cgroup.controllers"), ' ', controller));
  });
  const auto is_v2 = [](const auto& entry) { return entry.second.is_v2; };
  if (const auto found = std::ranges::find_if(parents, is_v2); found != parents.end()) {
    try {
      hand_out_controllers(found->second.folder, parents);
    } catch (const Error& error) {
      log_line(std::string("cannot use cgroup v2: ") + error.what());
      std::erase_if(parents, is_v2);
    }
  }
  return parents;
}

std::string cgroup_fix() {
  if (!status_of("/sys/fs/cgroup/cgroup.controllers")) {
    return "this host has cgroup v1: start the daemon as root, or from cgroups that you own";
  }
  return std::string(
             "give the daemon a cgroup of its own: `provost daemon stop`, then `systemd-run") +
         (geteuid() == 0 ? "" : " --user") + " -p Delegate=yes provostd`";
}

}  // namespace provost
