// Holds a living environment to its disk limit, for all of its commands together.
//
// It measures in short steps between the guest's other work, so no command waits for that. A disk
// that is over its limit stops only what makes it grow, so that a command can still clean up.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "guest/disk_meter.h"
#include "guest/process_tree.h"

namespace provost {

class DiskWarden {
 public:
  using Clock = DiskMeter::Clock;

  explicit DiskWarden(DiskMeter& meter) : meter_(meter) {}

  // A process may have written since the last call.
  void note_activity();

  Clock::time_point next_step() const;
  // Does what is due, and returns the tree that must be stopped, if any.
  std::optional<ProcessTree> advance();

 private:
  using Writes = std::map<ProcessTree, std::uint64_t>;

  std::optional<ProcessTree> judge();

  DiskMeter& meter_;
  bool is_stale_ = false;
  Clock::time_point next_look_ = Clock::time_point::max();
  Clock::time_point rest_until_;
  Clock::time_point measuring_since_;
  Clock::time_point last_unexplained_growth_;
  std::int64_t measured_before_ = 0;
  bool is_first_measurement_ = true;
  Writes writes_;  // as of the last measurement
};

}  // namespace provost
