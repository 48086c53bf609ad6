#include "execution/providers/local/id_mapping.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "execution/providers/local/containment/plan.h"

namespace provost {
namespace {

// Above the ranges that useradd and systemd hand out, and below 2^31.
constexpr unsigned range_start = 0x7000'0000;
constexpr unsigned range_size = 65'536;

std::string map_line(unsigned inside, unsigned outside, unsigned count) {
  return count == 0 ? ""
                    : std::to_string(inside) + " " + std::to_string(outside) + " " +
                          std::to_string(count) + "\n";
}

// Root of a rootless container is an ordinary user outside it.
bool is_host_root() {
  const std::vector<std::string> first_range =
      split(read_file_if_present("/proc/self/uid_map").value_or("0 0"), ' ');
  return geteuid() == 0 && first_range.at(0) == "0" && first_range.at(1) == "0";
}

void write_maps(pid_t pid, const std::string& users, const std::string& groups) {
  const std::string folder = "/proc/" + std::to_string(pid);
  write_file(folder + "/uid_map", users);
  write_file(folder + "/gid_map", groups);
}

}  // namespace

IdMapping::IdMapping(Launcher& launcher) : launcher_(launcher), has_range_(is_host_root()) {}

uid_t IdMapping::host_uid() const {
  return has_range_ ? range_start + sandbox_uid : geteuid();
}

gid_t IdMapping::host_gid() const {
  return has_range_ ? range_start + sandbox_uid : getegid();
}

void IdMapping::apply_to(pid_t pid) const {
  if (has_range_) {
    const std::string whole_range = map_line(0, range_start, range_size);
    write_maps(pid, whole_range, whole_range);
    return;
  }
  write_file("/proc/" + std::to_string(pid) + "/setgroups", "deny");
  write_maps(pid, map_line(sandbox_uid, host_uid(), 1), map_line(sandbox_uid, host_gid(), 1));
}

int IdMapping::namespace_for_owner_of(const struct stat& file) {
  const std::scoped_lock lock(mutex_);
  Descriptor& known = namespaces_[{file.st_uid, file.st_gid}];
  if (!known) {
    const Launched holder = launcher_.launch(LaunchKind::user_namespace);
    const pid_t pid = holder.process.pid();
    write_maps(pid, id_map_with_owner(file.st_uid), id_map_with_owner(file.st_gid));
    known = open_file("/proc/" + std::to_string(pid) + "/ns/user", O_RDONLY);
  }
  return known.get();
}

std::string id_map_with_owner(unsigned owner) {
  const auto unchanged = [](unsigned first, unsigned end) {
    return map_line(first, range_start + first, end - std::min(first, end));
  };
  if (owner == sandbox_uid) {
    return unchanged(0, range_size);
  }
  const unsigned low = std::min(owner, sandbox_uid);
  const unsigned high = std::min(std::max(owner, sandbox_uid), range_size);
  return unchanged(0, low) + unchanged(low + 1, high) + unchanged(high + 1, range_size) +
         map_line(owner, range_start + sandbox_uid, 1) +
         map_line(sandbox_uid, range_start + owner, owner < range_size ? 1 : 0);
}

}  // namespace provost
