// One environment's cgroups: a folder on v2, and one for each hierarchy on v1.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "contract/limit_events.h"
#include "execution/providers/local/cgroup_parents.h"
#include "execution/providers/local/limits.h"

namespace provost {

// Dropping it removes the folders. After a crash remove_cgroup() does, from a record.
class Cgroup {
 public:
  // Makes nothing yet.
  Cgroup(const CgroupParents& parents, bool limits_cpu);
  // One that is not its own to remove. `current` are its limits, if it exists already.
  Cgroup(CgroupParents folders, std::optional<CgroupLimits> current);
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup();

  const CgroupParents& own() const { return own_; }
  std::vector<std::string> folders() const;

  // Its folders then outlast it.
  void release() { is_owner_ = false; }

  void create(const CgroupLimits& limits);
  void set_limits(const CgroupLimits& limits);

  // How a new process gets in: it is cloned into the v2 folder, and writes to each v1 file.
  Descriptor open_v2_folder() const;
  std::vector<Descriptor> open_v1_task_files() const;

  // On v2, a cgroup can have children with limits only once its own processes are in one too.
  void make_room_for_children(const CgroupParents& children) const;

  // Without those of children that have limits of their own.
  LimitEvents events() const;
  std::optional<std::uint64_t> peak_memory() const;

 private:
  const CgroupParent* find(Controller controller) const;
  void set_memory(const CgroupParent& group, std::uint64_t bytes) const;

  CgroupParents own_;
  std::optional<CgroupLimits> current_;
  bool is_owner_ = true;
};

// With its children. Waits for its last process to leave. A missing folder is no error.
void remove_cgroup(const std::string& folder);

}  // namespace provost
