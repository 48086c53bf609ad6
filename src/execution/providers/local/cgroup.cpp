#include "execution/providers/local/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "base/error.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/log.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr double cpu_period_us = 100'000;
constexpr const char* shared_child = "/shared";

// False if the kernel has no such file, as without swap accounting.
bool write_if_present(const std::string& path, const std::string& value) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (file) {
    check_call(write(file.get(), value.data(), value.size()), "write " + value + " to", path);
  }
  return static_cast<bool>(file);
}

void write_setting(const std::string& path, const std::string& value) {
  if (!write_if_present(path, value)) {
    throw SystemError(errno, "open", path);
  }
}

// From a file of "NAME COUNT" lines. 0 if the file has gone.
std::uint64_t read_counter(const std::string& path, const std::string& name) {
  for (const std::string& line : split(read_file_if_present(path).value_or(""), '\n')) {
    if (line.starts_with(name + " ")) {
      return std::stoull(line.substr(name.size()));
    }
  }
  return 0;
}

// A v2 file counts the children's events too, and its `.local` twin does not. A kernel that lacks
// the twin counts locally anyway.
std::uint64_t count_events(const CgroupParent& group, const std::string& file,
                           const std::string& name) {
  if (!group.is_v2) {
    return read_counter(group.folder + file, name);
  }
  const std::string local = status_of(group.folder + file + ".local") ? file + ".local" : file;
  return read_counter(group.folder + local, name) +
         read_counter(group.folder + shared_child + local, name);
}

void remove_children(const std::string& folder) {
  if (const Descriptor opened{open(folder.c_str(), O_RDONLY | O_CLOEXEC)}) {
    for (const FolderEntry& entry : list_folder(opened.get())) {
      if (entry.type == DT_DIR) {
        unlinkat(opened.get(), entry.name.c_str(), AT_REMOVEDIR);
      }
    }
  }
}

void set_cpu(const CgroupParent& group, std::optional<double> cpu) {
  const std::string quota = std::to_string(std::llround(cpu.value_or(0) * cpu_period_us));
  if (group.is_v2) {
    write_setting(group.folder + "/cpu.max", cpu ? quota : "max");
  } else {
    write_setting(group.folder + "/cpu.cfs_quota_us", cpu ? quota : "-1");
  }
}

}  // namespace

Cgroup::Cgroup(const CgroupParents& parents, bool limits_cpu) : own_(parents) {
  if (!limits_cpu) {
    own_.erase(Controller::cpu);
  }
  const std::string name = new_id("provost");
  for (auto& [controller, group] : own_) {
    group.folder += "/" + name;
  }
}

Cgroup::Cgroup(CgroupParents folders, std::optional<CgroupLimits> current)
    : own_(std::move(folders)), current_(current), is_owner_(false) {}

Cgroup::~Cgroup() {
  try {
    if (is_owner_) {
      std::ranges::for_each(folders(), remove_cgroup);
    }
  } catch (const std::exception& error) {
    log_line(error.what());
  }
}

std::vector<std::string> Cgroup::folders() const {
  std::vector<std::string> distinct;
  for (const auto& [controller, group] : own_) {
    if (std::ranges::count(distinct, group.folder) == 0) {
      distinct.push_back(group.folder);
    }
  }
  return distinct;
}

void Cgroup::create(const CgroupLimits& limits) {
  for (const std::string& folder : folders()) {
    if (mkdir(folder.c_str(), 0755) < 0 && errno != EEXIST) {
      throw SystemError(errno, "make the cgroup", folder);
    }
    // Whatever the daemon's umask, programs inside may read their limits.
    check_call(chmod(folder.c_str(), 0755), "open up the cgroup", folder);
  }
  set_limits(limits);
}

void Cgroup::set_limits(const CgroupLimits& limits) {
  const CgroupParent* memory = find(Controller::memory);
  if (memory != nullptr && (!current_ || current_->memory != limits.memory)) {
    set_memory(*memory, limits.memory);
  }
  const CgroupParent* pids = find(Controller::pids);
  if (pids != nullptr && (!current_ || current_->pids != limits.pids)) {
    const std::uint64_t with_guest = limits.pids + 1;
    write_setting(pids->folder + "/pids.max", std::to_string(with_guest));
  }
  const CgroupParent* cpu = find(Controller::cpu);
  if (cpu != nullptr && (!current_ || current_->cpu != limits.cpu)) {
    set_cpu(*cpu, limits.cpu);
  }
  current_ = limits;
}

Descriptor Cgroup::open_v2_folder() const {
  for (const auto& [controller, group] : own_) {
    if (group.is_v2) {
      return open_folder(group.folder);
    }
  }
  return {};
}

std::vector<Descriptor> Cgroup::open_v1_task_files() const {
  std::vector<Descriptor> files;
  for (const auto& [controller, group] : own_) {
    if (!group.is_v2) {
      files.push_back(open_file(group.folder + "/tasks", O_WRONLY));
    }
  }
  return files;
}

void Cgroup::make_room_for_children(const CgroupParents& children) const {
  const Descriptor folder = open_v2_folder();
  if (!folder) {
    return;
  }
  std::string path;
  std::string controllers;
  for (const auto& [controller, group] : children) {
    if (group.is_v2) {
      path = parent_of(group.folder);
      controllers.append("+").append(name_of(controller)).append(" ");
    }
  }
  make_folders(path + shared_child, 0755);
  const Descriptor members = open_file(path + shared_child + "/cgroup.procs", O_WRONLY);
  const Descriptor control = open_file(path + "/cgroup.subtree_control", O_WRONLY);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  // Processes fork and end meanwhile.
  while (true) {
    const std::vector<std::string> pids = split(read_file(path + "/cgroup.procs"), '\n');
    for (const std::string& pid : pids) {
      [[maybe_unused]] const ssize_t moved = write(members.get(), pid.data(), pid.size());
    }
    if (pids.empty() && write(control.get(), controllers.data(), controllers.size()) >= 0) {
      return;
    }
    if ((pids.empty() && errno != EBUSY) || std::chrono::steady_clock::now() > deadline) {
      throw SystemError(errno, "hand out controllers in", path);
    }
  }
}

LimitEvents Cgroup::events() const {
  LimitEvents events;
  if (const CgroupParent* memory = find(Controller::memory)) {
    const char* file = memory->is_v2 ? "/memory.events" : "/memory.oom_control";
    events.out_of_memory = count_events(*memory, file, "oom_kill");
  }
  if (const CgroupParent* pids = find(Controller::pids)) {
    events.refused_forks = count_events(*pids, "/pids.events", "max");
  }
  return events;
}

std::optional<std::uint64_t> Cgroup::peak_memory() const {
  const CgroupParent* memory = find(Controller::memory);
  if (memory == nullptr) {
    return std::nullopt;
  }
  const char* file = memory->is_v2 ? "/memory.peak" : "/memory.max_usage_in_bytes";
  const std::optional<std::string> peak = read_file_if_present(memory->folder + file);
  return peak ? std::optional(std::stoull(*peak)) : std::nullopt;
}

const CgroupParent* Cgroup::find(Controller controller) const {
  const auto found = own_.find(controller);
  return found == own_.end() ? nullptr : &found->second;
}

// Swap is included, or a command over its limit would crawl instead of ending.
void Cgroup::set_memory(const CgroupParent& group, std::uint64_t bytes) const {
  const std::string value = std::to_string(bytes);
  if (group.is_v2) {
    write_setting(group.folder + "/memory.max", value);
    write_if_present(group.folder + "/memory.swap.max", "0");
    return;
  }
  // The limit with swap may never be below the one without.
  const std::string with_swap = group.folder + "/memory.memsw.limit_in_bytes";
  if (current_ && bytes > current_->memory) {
    write_if_present(with_swap, value);
  }
  write_setting(group.folder + "/memory.limit_in_bytes", value);
  write_if_present(with_swap, value);
}

void remove_cgroup(const std::string& folder) {
  // A process that has ended stays in its cgroup for a moment.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  while (rmdir(folder.c_str()) < 0 && errno != ENOENT) {
    if (errno != EBUSY || std::chrono::steady_clock::now() > deadline) {
      throw SystemError(errno, "remove the cgroup", folder);
    }
    remove_children(folder);
    std::this_thread::sleep_for(Duration(1));
  }
}

}  // namespace provost
