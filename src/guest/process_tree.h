// Tells the processes of one command from those of its neighbours, with no cgroup or namespace.
//
// Each process inherits a tag: its value of RLIMIT_LOCKS, which Linux has ignored since 2.4.25. A
// seccomp filter turns every change of that limit into a no-op, so no fork, setsid or exec sheds
// it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "base/time.h"
#include "contract/command.h"

namespace provost {

// How often a tree that is being killed is looked at again.
constexpr Duration kill_interval(5);

// Whether it is frozen, limited and ended like a command, and may leave processes running.
constexpr bool counts_as_command(Program program) {
  return program == Program::argv || program == Program::screen;
}

class ProcessTree {
 public:
  // Every process but the guest.
  ProcessTree() = default;

  // Nothing if the process has gone, is a helper of the guest, or has only just been forked.
  static std::optional<ProcessTree> of(pid_t pid);

  bool is_of_own_program() const { return tag_ % 2 == 1; }

  // Returns whether it had any process. One that is not yet reaped counts. The guest must reap none
  // meanwhile: the tree's topmost processes are its children, and so none can slip past the look.
  bool signal(int number) const;
  bool is_empty() const { return !signal(0); }

  // A later command's is the greater.
  auto operator<=>(const ProcessTree&) const = default;

 private:
  friend class TreeTags;
  explicit ProcessTree(std::uint64_t tag) : tag_(tag) {}

  std::uint64_t tag_ = 0;
};

class TreeTags {
 public:
  // Installs the filter.
  TreeTags();

  ProcessTree make_tree(Program program);

  // In a child of the guest, which can change its tag no more afterwards.
  void join(const ProcessTree& tree);

 private:
  std::uint64_t password_ = 0;  // the filter passes a call that has it as a spare argument
  std::uint64_t trees_ = 0;
};

}  // namespace provost
