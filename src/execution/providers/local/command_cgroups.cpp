#include "execution/providers/local/command_cgroups.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/hash.h"
#include "base/ids.h"
#include "contract/provider.h"

namespace provost {
namespace {

std::string name_from(std::string_view prefix, const std::string& text) {
  return std::string(prefix) + sha256(text).substr(std::string_view("sha256:").size(), 24);
}

void check_enforceable(const ResourceBudget& asked, const CgroupParents& host) {
  if (asked.disk_mb) {
    throw Error(
        "--disk cannot be enforced on one command, since all share the environment's "
        "files; give it to the environment");
  }
  if (asked.memory_mb) {
    require_controller(host, Controller::memory);
  }
  if (asked.pids) {
    require_controller(host, Controller::pids);
  }
  if (asked.cpu) {
    require_controller(host, Controller::cpu);
  }
}

CgroupLimits limits_within(const ResourceBudget& asked, CgroupLimits limits) {
  if (asked.memory_mb) {
    limits.memory = std::min(limits.memory, *asked.memory_mb * mebibyte);
  }
  if (asked.pids) {
    // A Cgroup adds one for the guest, which is not in this one.
    limits.pids = std::min(limits.pids, *asked.pids) - 1;
  }
  if (asked.cpu) {
    limits.cpu = std::min(limits.cpu.value_or(*asked.cpu), *asked.cpu);
  }
  return limits;
}

}  // namespace

CommandCgroup CommandCgroups::make(const Command& command, const Cgroup& environment,
                                   const CgroupLimits& outer) {
  const ResourceBudget& asked = command.limits;
  if (!asked.memory_mb && !asked.pids && !asked.cpu && !asked.disk_mb) {
    return {};
  }
  try {
    check_enforceable(asked, host_);
    const std::scoped_lock lock(mutex_);
    CommandCgroup made{
        std::make_unique<Cgroup>(choose_folders(command, environment), std::nullopt)};
    environment.make_room_for_children(made.cgroup->own());
    made.cgroup->create(limits_within(asked, outer));
    made.join_files = made.cgroup->open_v1_task_files();
    if (const Descriptor folder = made.cgroup->open_v2_folder()) {
      made.join_files.emplace_back(check_call(
          openat(folder.get(), "cgroup.procs", O_WRONLY | O_CLOEXEC), "open a command's cgroup"));
    }
    return made;
  } catch (const Error& error) {
    throw NotStarted(error.what());
  }
}

CgroupParents CommandCgroups::choose_folders(const Command& command,
                                             const Cgroup& environment) const {
  CgroupParents folders = environment.own();
  if (command.limits.cpu && !folders.contains(Controller::cpu)) {
    CgroupParent cpu = host_.at(Controller::cpu);
    const auto neighbour = std::ranges::find_if(
        folders, [&](const auto& entry) { return entry.second.hierarchy == cpu.hierarchy; });
    if (neighbour != folders.end()) {
      cpu.folder = neighbour->second.folder;
    } else {
      // The environment has no limit in this hierarchy, and so no cgroup.
      cpu.folder += name_from("/provost_", folder_.path());
      if (!status_of(cpu.folder)) {
        folder_.note_cgroup(cpu.folder);
        make_folders(cpu.folder, 0755);
      }
    }
    folders[Controller::cpu] = cpu;
  }
  const std::string name = name_from("/command_", command.id.empty() ? new_id("") : command.id);
  for (auto& [controller, group] : folders) {
    group.folder += name;
  }
  return folders;
}

void CommandCgroups::finish(const CommandCgroup& made, Ending& ending) {
  if (!made.cgroup) {
    return;
  }
  const LimitEvents events = has_failed_by_itself(ending) ? made.cgroup->events() : LimitEvents();
  if (events.out_of_memory > 0) {
    ending.reason = EndReason::memory_limit;
  } else if (events.refused_forks > 0) {
    ending.reason = EndReason::pids_limit;
  }
  if (const std::optional<std::uint64_t> peak = made.cgroup->peak_memory()) {
    ending.usage.peak_memory_mb = (*peak + mebibyte - 1) / mebibyte;
  }
  const std::scoped_lock lock(mutex_);
  std::ranges::copy(made.cgroup->folders(), std::back_inserter(finished_));
  std::erase_if(finished_, [](const std::string& folder) {
    return rmdir(folder.c_str()) == 0 || errno != EBUSY;
  });
}

}  // namespace provost
