#include "execution/providers/local/planner.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/text.h"
#include "execution/providers/local/layout.h"
#include "execution/providers/local/toolchains.h"
#include "execution/providers/local/workspace_layout.h"

namespace provost {
namespace {

constexpr std::array system_search_path{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin",
                                        "/usr/bin",        "/sbin",          "/bin"};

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

void check_mount_target(const EnvironmentSpec& spec, const std::string& target, bool is_folder) {
  const bool is_reserved = is_within(workspace_mount, target) || is_within(sandbox_home, target) ||
                           target == "/tmp" || target == "/usr" ||
                           is_within(target, private_folder) || is_within(target, "/proc") ||
                           is_within(target, "/sys") || is_within(target, "/dev");
  // The mount point would be created in the user's folder, or show in the patch as an empty file.
  const bool alters_workspace = is_within(target, workspace_mount) && (spec.write || !is_folder);
  if (is_reserved || alters_workspace) {
    throw Error(ErrorKind::unsupported, "cannot mount on " + target +
                                            "; choose another target, as in --mount SRC:/mnt/data");
  }
}

void lay_out_mounts(const EnvironmentSpec& spec, Layout& layout) {
  std::vector<MountSpec> outer_first = spec.mounts;
  std::ranges::sort(outer_first, {}, &MountSpec::target);
  for (int number = 0; const MountSpec& mount : outer_first) {
    const auto status = status_of(mount.source);
    const bool is_folder = status && S_ISDIR(status->st_mode);
    check_mount_target(spec, mount.target, is_folder);
    if (is_folder) {
      const std::string layer = private_path(fmt::format("mount-{}", ++number));
      layout.add_lower_layer(mount.source, layer, Owner::sandbox_user_if_possible);
      layout.add_read_only_overlay(mount.target, {layer});
    } else if (status && S_ISREG(status->st_mode)) {
      layout.add({PlacementKind::host_path, mount.target, mount.source},
                 Owner::sandbox_user_if_possible);
    } else {
      throw Error(ErrorKind::unsupported, mount.source + " is neither a folder nor a plain file");
    }
  }
}

Toolchains lay_out_toolchains(const LocalHost& host, const EnvironmentSpec& spec, Layout& layout) {
  const auto is_in_workspace = [&](std::string_view path) {
    return !spec.workspace.empty() && is_within(path, spec.workspace);
  };
  const auto is_shown = [&](std::string_view path) {
    return host.system.shows(path) || is_in_workspace(path) ||
           std::ranges::any_of(spec.mounts, [&](const MountSpec& mount) {
             return mount.source == mount.target && is_within(path, mount.source);
           });
  };
  const auto is_private = [&](std::string_view folder) {
    const auto lies_in_it = [&](const std::string& path) { return is_within(path, folder); };
    return std::ranges::any_of(host.options.own_paths, lies_in_it) ||
           std::ranges::any_of(host.options.owner_homes, lies_in_it) || lies_in_it(spec.workspace);
  };
  Toolchains toolchains = find_toolchains(spec.tool_path, is_shown, is_private);
  for (const std::string& folder : toolchains.folders) {
    const auto status = status_of(folder);
    const bool is_public = status && (status->st_mode & S_IXOTH) != 0;
    layout.add({PlacementKind::host_path, folder, folder},
               is_public ? Owner::unchanged : Owner::sandbox_user_if_possible);
  }
  for (const std::string& file : toolchains.covered_files) {
    layout.cover(file);
  }
  // An active virtual environment in the workspace names itself by its path on the host.
  if (std::ranges::any_of(toolchains.search_path, is_in_workspace)) {
    layout.add({.kind = PlacementKind::symlink,
                .target = spec.workspace,
                .source = std::string(workspace_mount),
                .optional = true});
  }
  return toolchains;
}

// System accounts have homes such as /usr/sbin, which hold programs and nothing of theirs.
bool is_system_home(const std::string& folder) {
  return folder == "/usr" || std::ranges::count(system_search_path, folder) > 0;
}

// A system folder such as /opt can hold things that are not system files.
void cover_private_parts_of_system(const LocalHost& host, const EnvironmentSpec& spec,
                                   Layout& layout) {
  std::vector<std::string> folders = host.options.own_paths;
  std::ranges::copy(host.options.owner_homes, std::back_inserter(folders));
  folders.push_back(spec.hide.empty() ? "" : spec.workspace);
  std::ranges::sort(folders, std::greater{});
  for (const std::string& folder : folders) {
    if (host.system.shows(folder) && !is_system_home(folder) && status_of(folder)) {
      layout.cover(folder);
    }
  }
  for (const char* file : {"/usr/etc/npmrc", "/usr/local/etc/npmrc"}) {
    if (const auto status = status_of(file); status && S_ISREG(status->st_mode)) {
      layout.cover(file);
    }
  }
}

std::vector<std::string> variables_for(Toolchains toolchains) {
  for (const char* folder : system_search_path) {
    if (std::ranges::count(toolchains.search_path, folder) == 0) {
      toolchains.search_path.emplace_back(folder);
    }
  }
  std::vector<std::string> variables = std::move(toolchains.variables);
  variables.insert(
      variables.end(),
      {"PATH=" + join(toolchains.search_path, ":"), fmt::format("HOME={}", sandbox_home),
       fmt::format("USER={}", sandbox_user_name), fmt::format("LOGNAME={}", sandbox_user_name),
       "SHELL=/bin/sh", "LANG=C.UTF-8", "TERM=dumb", "PAGER=cat", "GIT_PAGER=cat",
       "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0"});
  return variables;
}

}  // namespace

PlannedSandbox plan_sandbox(LocalHost& host, const EnvironmentSpec& spec,
                            const SandboxLimits& limits, const Cgroup& cgroup,
                            const std::string& files) {
  PlannedSandbox planned{.descriptors = cgroup.open_v1_task_files()};
  SandboxPlan& plan = planned.plan;
  plan.cgroup_files = planned.descriptors.size();
  plan.drop_groups = host.ids.has_range();
  plan.processors =
      limits.commands.cpu ? choose_processors(*limits.commands.cpu) : std::vector<int>{};
  plan.guest = {.collector = private_path("collector"),
                .storage_folder = private_path("files"),
                .disk_limit = limits.disk,
                .measure_disk = !limits.disk_in_memory,
                .file_size_limit = limits.limit_file_size ? limits.disk : 0,
                .process_limit = limits.pids_by_rlimit ? limits.commands.pids : 0};

  Layout layout(host.ids, planned);
  for (Placement& placement : host.system.placements()) {
    layout.add(std::move(placement));
  }
  lay_out_kernel_files(layout, limits);
  cover_private_parts_of_system(host, spec, layout);
  lay_out_storage(layout, limits, files);
  if (limits.shown_inside) {
    show_limits(layout, limits, cgroup);
  }
  layout.add({PlacementKind::host_path, plan.guest.collector, host.options.collector_program},
             Owner::sandbox_user_if_possible);
  lay_out_workspace(spec, layout, planned);
  plan.guest.variables = variables_for(lay_out_toolchains(host, spec, layout));
  lay_out_mounts(spec, layout);
  return planned;
}

}  // namespace provost
