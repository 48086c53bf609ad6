// A process held by its pidfd, so that a reused pid can never be hit.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/descriptor.h"

namespace provost {

class Process {
 public:
  Process(pid_t pid, Descriptor pidfd) : pid_(pid), pidfd_(std::move(pidfd)) {}
  Process(Process&&) = default;
  Process& operator=(Process&&) = delete;
  // Kills it, and does not wait.
  ~Process();

  // The process that identity() described, if it still exists.
  static std::optional<Process> find(const std::string& identity);

  pid_t pid() const { return pid_; }

  // It is no longer held, and so outlives this.
  void release() { pidfd_.close(); }

  // A line of text that names this process and no other, also after a reboot.
  std::string identity() const;

  // Returns once it has ended. The first process of a pid namespace ends only after all others
  // there have. Throws if that takes too long.
  void kill_and_wait() const;

 private:
  void kill() const;

  pid_t pid_;
  Descriptor pidfd_;
};

// Different after each boot.
const std::string& boot_id();

}  // namespace provost
