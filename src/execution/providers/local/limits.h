// The limits that an environment gets, and what enforces each on this host.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "contract/environment.h"
#include "execution/providers/local/cgroup_parents.h"

namespace provost {

struct HostCapacity {
  std::uint64_t memory = 0;
  bool tmpfs_can_hold_overlay = false;  // it needs user xattrs, which came with Linux 6.6

  static HostCapacity measure();
};

// What cgroups enforce.
struct CgroupLimits {
  std::optional<double> cpu;
  std::uint64_t memory = 0;
  std::uint64_t pids = 0;

  bool operator==(const CgroupLimits&) const = default;
  static void describe(auto& self, auto& field) {
    field("cpu", self.cpu);
    field("memory", self.memory);
    field("pids", self.pids);
  }
};

struct SandboxLimits {
  CgroupLimits commands;
  CgroupLimits own_programs;  // room for the collector, however little commands get
  std::uint64_t disk = 0;
  bool disk_in_memory = false;
  bool limit_file_size = false;
  bool pids_by_rlimit = false;
  bool shown_inside = false;  // programs that size themselves by the machine should see them

  bool operator==(const SandboxLimits&) const = default;
};

// Throws `unsupported` if the spec asks for a limit that cannot be enforced here. `defaults` are
// the operator's, for limits that the spec leaves out.
SandboxLimits choose_limits(const EnvironmentSpec& spec, const ResourceBudget& defaults,
                            const CgroupParents& cgroups, const HostCapacity& host);

// Throws `unsupported`, naming the flag and the fix, unless the daemon can use this controller.
void require_controller(const CgroupParents& cgroups, Controller controller);

std::vector<Limit> report_limits(const EnvironmentSpec& spec, const SandboxLimits& limits,
                                 const CgroupParents& cgroups);

}  // namespace provost
