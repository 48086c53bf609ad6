#include "execution/providers/local/system_planner.h"

#include <sched.h>

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/files.h"
#include "base/ids.h"
#include "execution/providers/local/opt_folder.h"

namespace provost {
namespace {

void lay_out_kernel_files(Layout& layout, const SandboxLimits& limits) {
  layout.add({PlacementKind::file_system, "/proc", "proc", "", true});
  layout.add({.kind = PlacementKind::file,
              .target = "/proc/sys/net/ipv4/ip_unprivileged_port_start",
              .source = "0",
              .optional = true});
  layout.add(
      {.kind = PlacementKind::file_system, .target = "/sys", .source = "sysfs", .optional = true});
  for (const char* device : {"null", "zero", "full", "random", "urandom", "tty"}) {
    const std::string path = std::string("/dev/") + device;
    layout.add({PlacementKind::host_path, path, path});
  }
  layout.add(
      {PlacementKind::file_system, "/dev/pts", "devpts", "ptmxmode=666,mode=620,max=256", true});
  layout.add_tmpfs("/dev/shm", fmt::format("mode=1777,size={}", limits.commands.memory));
  layout.add({PlacementKind::symlink, "/dev/ptmx", "pts/ptmx"});
  layout.add({PlacementKind::symlink, "/dev/fd", "/proc/self/fd"});
  layout.add({PlacementKind::symlink, "/dev/stdin", "fd/0"});
  layout.add({PlacementKind::symlink, "/dev/stdout", "fd/1"});
  layout.add({PlacementKind::symlink, "/dev/stderr", "fd/2"});
}

void lay_out_storage(Layout& layout, const SandboxLimits& limits, const std::string& files) {
  if (limits.disk_in_memory) {
    constexpr std::uint64_t own_inodes = 64;
    layout.add_tmpfs(private_path("files"),
                     fmt::format("mode=700,size={},nr_inodes={}", limits.disk,
                                 (limits.disk / 4096) + own_inodes));
  } else {
    layout.add({PlacementKind::host_path, private_path("files"), files, "", true});
  }
  // The workspace will want these, and a folder on disk takes time to make.
  layout.add_folder(private_path("files/changes"));
  layout.add_folder(private_path("files/work/changes"));
  layout.add_folder(private_path("files/tmp"));
  layout.add({PlacementKind::inner_path, "/tmp", private_path("files/tmp"), "", true});
  layout.add({PlacementKind::symlink, "/var/tmp", "../tmp"});
  layout.add_folder(private_path("files/home"));
  layout.add(
      {PlacementKind::inner_path, std::string(sandbox_home), private_path("files/home"), "", true});
}

// Runtimes read their cgroup; `free` and many scripts read /proc/meminfo.
void show_limits(Layout& layout, const SandboxLimits& limits, const Cgroup& cgroup) {
  const auto add_optional = [&](Placement placement) {
    placement.optional = true;
    layout.add(std::move(placement));
  };
  const auto is_v2 = [](const auto& entry) { return entry.second.is_v2; };
  if (std::ranges::any_of(cgroup.own(), is_v2)) {
    add_optional({PlacementKind::file_system, "/sys/fs/cgroup", "cgroup2"});
  } else {
    add_optional({PlacementKind::file_system, "/sys/fs/cgroup", "tmpfs", "size=4k", true});
    for (const auto& [controller, group] : cgroup.own()) {
      add_optional({PlacementKind::file_system,
                    fmt::format("/sys/fs/cgroup/{}", name_of(controller)), "cgroup",
                    group.hierarchy});
    }
  }
  if (cgroup.own().contains(Controller::memory)) {
    layout.add({PlacementKind::file, private_path("meminfo"),
                fmt::format("MemTotal: {0} kB\nMemFree: {0} kB\nMemAvailable: {0} kB\n"
                            "Buffers: 0 kB\nCached: 0 kB\nSwapCached: 0 kB\nActive: 0 kB\n"
                            "Inactive: 0 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\nShmem: 0 kB\n",
                            limits.commands.memory / kibibyte)});
    layout.add({PlacementKind::inner_path, "/proc/meminfo", private_path("meminfo")});
  }
}

// A random run of the daemon's processors, so that sandboxes spread over them.
std::vector<int> choose_processors(double cpu) {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> processors;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &allowed)) {
      processors.push_back(processor);
    }
  }
  const auto wanted = static_cast<std::size_t>(std::ceil(cpu));
  if (wanted >= processors.size()) {
    return {};
  }
  const std::size_t first = static_cast<unsigned char>(random_bytes(1)[0]) % processors.size();
  std::ranges::rotate(processors, processors.begin() + static_cast<std::ptrdiff_t>(first));
  processors.resize(wanted);
  return processors;
}

// A system folder such as /opt can hold things that are not system files.
void cover_private_parts_of_system(const LocalHost& host, Layout& layout) {
  std::vector<std::string> paths = host.options.own_paths;
  // Some system accounts have a folder of programs as their home.
  std::ranges::copy_if(
      host.options.owner_homes, std::back_inserter(paths),
      [](const std::string& home) { return home != "/usr" && !home.ends_with("bin"); });
  paths.insert(paths.end(), {"/usr/etc/npmrc", "/usr/local/etc/npmrc"});
  std::ranges::sort(paths, std::greater{});
  for (const std::string& path : paths) {
    if (host.system.shows(path) && real_path(path) == path) {
      layout.cover(path);
    }
  }
}

void lay_out_own_program(const LocalHost& host, Layout& layout) {
  layout.add({PlacementKind::host_path, private_path("collector"), host.options.collector_program},
             Owner::sandbox_user_if_possible);
}

}  // namespace

SystemPlan plan_system(LocalHost& host, const SandboxLimits& limits, const Cgroup& cgroup,
                       const std::string& files, Layout& layout) {
  SystemPlan plan{.drop_groups = host.ids.has_range()};
  for (Descriptor& file : cgroup.open_v1_task_files()) {
    plan.cgroup_files = layout.add_descriptor(std::move(file)) + 1;
  }
  if (limits.commands.cpu) {
    plan.processors = choose_processors(*limits.commands.cpu);
  }
  for (Placement& placement : host.system.placements()) {
    layout.add(std::move(placement));
  }
  // Servers that are installed there keep their sockets there, and read-only does not stop connect.
  lay_out_opt(layout);
  layout.cut_off_sockets("/usr/local");
  lay_out_kernel_files(layout, limits);
  cover_private_parts_of_system(host, layout);
  lay_out_storage(layout, limits, files);
  if (limits.shown_inside) {
    show_limits(layout, limits, cgroup);
  }
  lay_out_own_program(host, layout);
  plan.placements = layout.take_placements();
  return plan;
}

SystemPlan plan_helper_system(LocalHost& host, Layout& layout) {
  for (Placement& placement : host.system.placements()) {
    layout.add(std::move(placement));
  }
  layout.cut_off_sockets("/opt");
  layout.cut_off_sockets("/usr/local");
  layout.add({PlacementKind::file_system, "/proc", "proc", "", true});
  for (const char* device : {"/dev/null", "/dev/urandom"}) {
    layout.add({PlacementKind::host_path, device, device});
  }
  layout.add_tmpfs("/tmp", "size=64m");
  cover_private_parts_of_system(host, layout);
  lay_out_own_program(host, layout);
  return {.drop_groups = host.ids.has_range(), .placements = layout.take_placements()};
}

}  // namespace provost
