// Holds the processes of commands still, with signals, so it needs no cgroup.
//
// Parents stop before their children and go on after them. So no shell ever sees a job as stopped,
// and a job that was stopped already stays so. Provost's own programs are left running.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <vector>

namespace provost {

class Freezer {
 public:
  using Clock = std::chrono::steady_clock;

  // advance() does the work.
  void freeze();
  void thaw();

  // From freeze() to thaw().
  bool is_on() const { return is_on_; }
  // False while some process may still run.
  bool is_settled() const { return !unsettled_since_; }
  bool has_stalled() const;

  Clock::time_point next_step() const { return next_step_; }
  void advance();

 private:
  bool stop_next_generation();

  bool is_on_ = false;
  bool was_settled_ = false;
  std::optional<Clock::time_point> unsettled_since_;
  Clock::time_point next_step_ = Clock::time_point::max();
  std::vector<pid_t> stopped_;  // by this, in order
};

}  // namespace provost
