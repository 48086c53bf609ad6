#include "execution/providers/local/limits.h"

#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "base/error.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr std::uint64_t default_pids = 4096;
constexpr std::uint64_t default_disk_mb = 10'240;
constexpr std::uint64_t largest_disk_in_memory = gibibyte;

std::string enforcer(const CgroupParents& cgroups, Controller controller) {
  const auto parent = cgroups.find(controller);
  if (parent == cgroups.end()) {
    return "none";
  }
  return fmt::format("cgroup v{} {}", parent->second.is_v2 ? 2 : 1, name_of(controller));
}

std::string disk_enforcer(const EnvironmentSpec& spec, const SandboxLimits& limits) {
  if (limits.disk_in_memory) {
    return "size of a tmpfs";
  }
  return std::string(limits.limit_file_size ? "RLIMIT_FSIZE and " : "") + "measuring, then a stop" +
         (spec.write ? "; not in the folder that is written in place" : "");
}

}  // namespace

void require_controller(const CgroupParents& cgroups, Controller controller) {
  if (!cgroups.contains(controller)) {
    throw Error(
        ErrorKind::unsupported,
        fmt::format("--{0} cannot be enforced, because the daemon has no {0} cgroup to use; "
                    "leave the flag out, or {1}",
                    name_of(controller), cgroup_fix()));
  }
}

HostCapacity HostCapacity::measure() {
  struct sysinfo machine{};
  sysinfo(&machine);
  utsname kernel{};
  uname(&kernel);
  return {.memory = std::uint64_t{machine.totalram} * machine.mem_unit,
          .tmpfs_can_hold_overlay = strverscmp(kernel.release, "6.6") >= 0};
}

SandboxLimits choose_limits(const EnvironmentSpec& spec, const ResourceBudget& defaults,
                            const CgroupParents& cgroups, const HostCapacity& host) {
  const ResourceBudget& asked = spec.budget;
  if (asked.memory_mb) {
    require_controller(cgroups, Controller::memory);
  }
  if (asked.cpu) {
    require_controller(cgroups, Controller::cpu);
  }
  if (asked.disk_mb && spec.write) {
    throw Error(ErrorKind::unsupported,
                "--disk cannot be enforced on a folder that is written in place; leave out one of "
                "--disk and --write");
  }
  const std::uint64_t half_of_host_mb = host.memory / 2 / mebibyte;
  SandboxLimits limits;
  limits.commands = {
      .cpu = asked.cpu ? asked.cpu : defaults.cpu,
      .memory = asked.memory_mb.value_or(defaults.memory_mb.value_or(half_of_host_mb)) * mebibyte,
      .pids = asked.pids.value_or(defaults.pids.value_or(default_pids))};
  limits.own_programs = {.memory = std::max(limits.commands.memory, half_of_host_mb * mebibyte),
                         .pids = std::max(limits.commands.pids, default_pids)};
  limits.disk = asked.disk_mb.value_or(defaults.disk_mb.value_or(default_disk_mb)) * mebibyte;
  // A tmpfs refuses the very write that goes over, but counts as memory and ends with its sandbox.
  limits.disk_in_memory =
      asked.disk_mb && host.tmpfs_can_hold_overlay && spec.home.empty() && spec.volumes.empty() &&
      limits.disk <= std::min(largest_disk_in_memory, limits.commands.memory / 2);
  limits.limit_file_size = asked.disk_mb && !limits.disk_in_memory;
  limits.pids_by_rlimit = !cgroups.contains(Controller::pids);
  limits.shown_inside = limits.commands.cpu || asked.memory_mb || defaults.memory_mb;
  return limits;
}

std::vector<Limit> report_limits(const EnvironmentSpec& spec, const SandboxLimits& limits,
                                 const CgroupParents& cgroups) {
  const CgroupLimits& commands = limits.commands;
  return {
      commands.cpu
          ? Limit{"cpu", fmt::format("{}", *commands.cpu), enforcer(cgroups, Controller::cpu)}
          : Limit{"cpu", "all processors", "the host's scheduler"},
      {"memory", format_size(commands.memory), enforcer(cgroups, Controller::memory)},
      {"pids", std::to_string(commands.pids),
       limits.pids_by_rlimit ? "RLIMIT_NPROC" : enforcer(cgroups, Controller::pids)},
      {"disk", format_size(limits.disk), disk_enforcer(spec, limits)},
  };
}

}  // namespace provost
