#include "execution/providers/remote/warm_pools.h"

#include <algorithm>

#include "base/codec.h"

namespace provost {

bool is_same_shape(const MachineShape& one, const MachineShape& other) {
  return to_json(one) == to_json(other);
}

IdleMachine WarmPools::Pool::take(const std::deque<Waiting>::iterator& one) {
  counts.idle_time += std::chrono::ceil<Duration>(Clock::now() - one->since);
  IdleMachine idle = std::move(one->idle);
  waiting.erase(one);
  return idle;
}

WarmPools::WarmPools(const std::vector<WarmPoolSettings>& settings) {
  for (const WarmPoolSettings& one : settings) {
    pools_.push_back({.settings = one, .counts = {one.image + one.template_name, one.size}});
  }
}

std::optional<IdleMachine> WarmPools::claim(const EnvironmentSpec& spec,
                                            const MachineShape& shape) {
  const std::scoped_lock lock(mutex_);
  const auto pool = std::ranges::find_if(pools_, [&](const Pool& one) {
    return one.settings.image == spec.image && one.settings.template_name == spec.template_name;
  });
  if (pool == pools_.end() || spec.priority == Priority::low) {
    return std::nullopt;
  }
  const ResourceBudget& asked = spec.budget;
  if (!asked.cpu && !asked.memory_mb && !asked.pids && !asked.disk_mb && spec.devices.empty()) {
    pool->shape = shape;
  }
  pool->last_request = Clock::now();
  const auto found = std::ranges::find_if(pool->waiting, [&](const Waiting& one) {
    return is_same_shape(one.idle.machine.shape, shape);
  });
  if (found == pool->waiting.end() ||
      (spec.priority != Priority::high && pool->waiting.size() <= pool->settings.reserve)) {
    ++pool->counts.misses;
    return std::nullopt;
  }
  ++pool->counts.claims;
  return pool->take(found);
}

std::optional<MachineShape> WarmPools::wanted() {
  const std::scoped_lock lock(mutex_);
  const auto pool = std::ranges::find_if(pools_, &Pool::lacks_one);
  return pool == pools_.end() ? std::nullopt : pool->shape;
}

std::optional<IdleMachine> WarmPools::add(IdleMachine idle) {
  const std::scoped_lock lock(mutex_);
  for (Pool& pool : pools_) {
    if (pool.lacks_one() && is_same_shape(*pool.shape, idle.machine.shape)) {
      pool.waiting.push_back({std::move(idle)});
      return std::nullopt;
    }
  }
  return idle;
}

std::vector<Machine> WarmPools::take_spent(bool takes_all) {
  const std::scoped_lock lock(mutex_);
  std::vector<Machine> spent;
  for (Pool& pool : pools_) {
    if (takes_all || Clock::now() > pool.last_request + pool.settings.idle) {
      pool.shape.reset();
    }
    // A guest that waits is silent, so anything to read is its end.
    const auto is_spent = [&](const Waiting& one) {
      return !pool.shape || !is_same_shape(*pool.shape, one.idle.machine.shape) ||
             wait_readable(one.idle.guest.descriptor(), Duration::zero());
    };
    for (auto one = std::ranges::find_if(pool.waiting, is_spent); one != pool.waiting.end();
         one = std::ranges::find_if(pool.waiting, is_spent)) {
      spent.push_back(pool.take(one).machine);
    }
  }
  return spent;
}

std::vector<WarmPoolStatus> WarmPools::status() const {
  const std::scoped_lock lock(mutex_);
  std::vector<WarmPoolStatus> all;
  for (const Pool& pool : pools_) {
    WarmPoolStatus& status = all.emplace_back(pool.counts);
    status.ready = pool.waiting.size();
    for (const Waiting& one : pool.waiting) {
      status.idle_time += std::chrono::ceil<Duration>(Clock::now() - one.since);
    }
  }
  return all;
}

}  // namespace provost
