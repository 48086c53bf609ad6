// The daemon's handle on the launcher process (containment/launch_loop.h).
#pragma once

#include <sys/types.h>

#include <mutex>
#include <string>

#include "base/descriptor.h"
#include "execution/providers/local/containment/launch_loop.h"
#include "execution/providers/local/process.h"

namespace provost {

struct Launched {
  Process process;
  Descriptor socket;
};

class Launcher {
 public:
  // The process starts at first use, and again if it dies.
  explicit Launcher(std::string guest_program) : guest_program_(std::move(guest_program)) {}
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  ~Launcher() { stop(); }

  // `cgroup` is an open cgroup v2 folder to start in, or -1.
  Launched launch(LaunchKind kind, int cgroup = -1);

 private:
  void start();
  void stop();

  std::string guest_program_;
  std::mutex mutex_;
  pid_t pid_ = 0;
  Descriptor socket_;
};

}  // namespace provost
