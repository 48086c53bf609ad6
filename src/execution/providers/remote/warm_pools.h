// Machines that were started ahead. Each has seen only its template, and serves one environment.
//
// A pool learns its machines' shape from the first request for its system that leaves the limits to
// the operator, and empties when none has come for a while.
#pragma once

#include <chrono>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "execution/providers/guest_stream.h"
#include "execution/providers/remote/engine.h"

namespace provost {

struct IdleMachine {
  Machine machine;
  GuestStream guest;  // ready for a plan
};

// Only keeps the books. Safe to use from many threads.
class WarmPools {
 public:
  explicit WarmPools(const std::vector<WarmPoolSettings>& settings);

  std::optional<IdleMachine> claim(const EnvironmentSpec& spec, const MachineShape& shape);

  // Of a machine that a pool lacks.
  std::optional<MachineShape> wanted();
  // The machine itself if no pool wants it any more.
  std::optional<IdleMachine> add(IdleMachine idle);
  // Those that are of a former shape, have lost their guest or have waited too long; or all.
  std::vector<Machine> take_spent(bool takes_all);

  std::vector<WarmPoolStatus> status() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Waiting {
    IdleMachine idle;
    Clock::time_point since = Clock::now();
  };
  struct Pool {
    WarmPoolSettings settings;
    std::optional<MachineShape> shape;
    Clock::time_point last_request;
    std::deque<Waiting> waiting;
    WarmPoolStatus counts;

    bool lacks_one() const { return shape && waiting.size() < settings.size; }
    IdleMachine take(const std::deque<Waiting>::iterator& one);
  };

  mutable std::mutex mutex_;
  std::deque<Pool> pools_;
};

bool is_same_shape(const MachineShape& one, const MachineShape& other);

}  // namespace provost
