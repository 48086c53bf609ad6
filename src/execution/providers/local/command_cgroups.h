// The cgroups of commands that have limits of their own, below that of their environment.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "contract/command.h"
#include "contract/result.h"
#include "execution/providers/local/cgroup.h"
#include "execution/providers/local/environment_folder.h"

namespace provost {

struct CommandCgroup {
  std::unique_ptr<Cgroup> cgroup;      // null if the command has no limits
  std::vector<Descriptor> join_files;  // for the guest
};

// Safe to use from many threads.
class CommandCgroups {
 public:
  // `host` are the daemon's cgroups.
  CommandCgroups(const CgroupParents& host, EnvironmentFolder folder)
      : host_(host), folder_(std::move(folder)) {}

  // For a command with an id, it is the same one each time. Throws NotStarted, naming the flag, for
  // a limit that cannot be enforced.
  CommandCgroup make(const Command& command, const Cgroup& environment, const CgroupLimits& outer);

  // Enters its peak, and the limit that it has met, if any. Its cgroup goes once it is empty.
  void finish(const CommandCgroup& made, Ending& ending);

 private:
  CgroupParents choose_folders(const Command& command, const Cgroup& environment) const;

  const CgroupParents& host_;
  EnvironmentFolder folder_;
  std::mutex mutex_;
  std::vector<std::string> finished_;  // not yet empty
};

}  // namespace provost
