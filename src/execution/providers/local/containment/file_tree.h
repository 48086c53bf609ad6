// Builds a sandbox's file tree and moves into it. After enter(), no path leads to the host's.
#pragma once

#include <vector>

#include "base/descriptor.h"
#include "execution/providers/local/containment/plan.h"

namespace provost {

class FileTree {
 public:
  FileTree(const SandboxPlan& plan, std::vector<Descriptor>& descriptors)
      : plan_(plan), descriptors_(descriptors) {}

  // In this order.
  void open_host_paths();
  void build();
  static void enter();

 private:
  void place(const Placement& placement, const Descriptor& tree) const;

  const SandboxPlan& plan_;
  std::vector<Descriptor>& descriptors_;
  std::vector<Descriptor> trees_;  // one for each placement
};

}  // namespace provost
