// On cgroup v2, systemd owns the tree, and only a delegated scope lets a daemon set limits.
#pragma once

#include <unistd.h>

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace provost {

// The command that runs `command` in such a scope. Nothing on a host that has no use for one.
inline std::optional<std::vector<std::string>> in_delegated_scope(
    const std::vector<std::string>& command) {
  if (!status_of("/sys/fs/cgroup/cgroup.controllers") || !status_of("/run/systemd/system")) {
    return std::nullopt;
  }
  std::vector<std::string> scoped{"systemd-run", "--scope",      "--quiet", "--collect",
                                  "-p",          "Delegate=yes", "--"};
  if (geteuid() != 0) {
    scoped.insert(scoped.begin() + 1, "--user");
  }
  scoped.insert(scoped.end(), command.begin(), command.end());
  return scoped;
}

}  // namespace provost
