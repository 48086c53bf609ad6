// One Run of the history, replayed on both versions.
#pragma once

#include <string>
#include <vector>

#include "harness/reruns/reruns.h"
#include "insight/rollout/history.h"

namespace provost::rollout {

// One replay.
struct Take {
  ReplayReport report;
  std::vector<Operation> operations;  // with the start commands of its environments

  // Null if that step was not run.
  const Operation* operation_of(std::size_t step) const;
};

// False for null.
bool came_to_result(const Operation* operation);

struct Trial {
  std::string of;
  Sides<std::vector<Take>> takes;
};

struct Studio {
  Services& services;
  Harness& harness;
  const Identity& caller;
  const TemplateRollout& rollout;
  const ReplayWatcher& watcher;

  // Why the Run is not replayed. Empty if it can be.
  std::string objection_to(const std::string& of) const;

  // Two more takes on each version. The baseline's enclose the candidate's, so that neither a clock
  // nor a change of load looks like a difference. Throws if there is an objection.
  void extend(Trial& trial) const;
};

}  // namespace provost::rollout
