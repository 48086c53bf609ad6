// The launcher: a small single-threaded process from which every local sandbox is cloned. Cloning
// the threaded daemon would be slow, and would copy its keys into the sandbox's first process.
#pragma once

#include <cstdint>
#include <optional>

#include "base/descriptor.h"

namespace provost {

// Where the launcher finds its packet socket to the daemon.
inline constexpr int launcher_descriptor = 3;

// A request is this one byte, with the new process's socket and, on cgroup v2, its cgroup.
enum class LaunchKind : char {
  sandbox = 's',
  user_namespace = 'u',  // only holds a user namespace open until its socket closes
};

// With a pidfd, unless it reports an error.
struct LaunchReply {
  std::int32_t pid = 0;
  std::int32_t error_number = 0;
};

// Serves requests. Returns in each new sandbox's first process, with that sandbox's socket; and in
// the launcher itself, with nothing, when the daemon has gone.
std::optional<Descriptor> launch_sandboxes(Descriptor daemon);

}  // namespace provost
