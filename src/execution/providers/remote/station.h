// One configured provider: its engine, its state, its warm pools, and which machines should be
// there.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <thread>

#include "contract/commons.h"
#include "execution/providers/remote/guest_link.h"
#include "execution/providers/remote/warm_pools.h"

namespace provost {

// Safe to use from many threads.
class Station {
 public:
  Station(const ProviderSettings& settings, std::unique_ptr<MachineEngine> engine,
          const std::string& folder, StreamWatcher& watcher, FleetCommons* commons);

  const ProviderSettings& settings() const { return settings_; }
  ProviderDescriptor descriptor() const;
  // Throws once the provider has been left.
  MachineEngine& engine() const;
  StreamWatcher& watcher() const { return watcher_; }

  // For those of an earlier daemon. Upkeep, which removes all others, begins after that.
  void adopt(const std::string& name);
  void begin_upkeep();
  // Has upkeep remove the machines that nobody has, now.
  void sweep_soon();
  // Asks for the removal of its warm machines.
  void end_upkeep();

  ProviderState state() const { return state_; }
  void set_state(ProviderState state);
  // False for a while after a machine has failed to start.
  bool is_healthy() const;

  // These throw unless it is `active`. A machine is the caller's until it is removed.
  std::optional<IdleMachine> claim_warm(const EnvironmentSpec& spec, const MachineShape& shape);
  IdleMachine launch(const MachineShape& shape);
  // `parent` is the machine that the snapshot was taken of.
  std::pair<Machine, GuestLink> restore(const Machine& parent, const std::string& memory_snapshot);

  // Nothing if the machine is gone; see MachineEngine::connect.
  std::optional<GuestLink> reach(const Machine& machine, bool revives);

  // These return when a fresh look agrees, and throw otherwise.
  void halt(const std::string& name);
  void remove(const std::string& name);
  // Only asks, and never throws. What stays is residue.
  void abandon(const std::string& name);

  // Machines that nobody has, and those that run on although they were halted.
  std::vector<std::string> residue();

 private:
  using Clock = std::chrono::steady_clock;

  void require_active() const;
  GuestLink start(Machine& machine);
  void await(const std::string& name, MachineEngine::Presence wanted);
  void disown(const std::string& name);
  void keep_up(const std::stop_token& stop);
  MachineEngine& engine_under_lease() const;
  std::vector<std::string> strays();
  void drop_those_of_replicas(std::vector<std::string>& names) const;
  bool tend_pools();

  const ProviderSettings& settings_;
  std::unique_ptr<MachineEngine> engine_;
  std::string state_file_;
  StreamWatcher& watcher_;
  FleetCommons* commons_;  // null for a lone daemon
  std::atomic<ProviderState> state_ = ProviderState::active;
  std::atomic<Clock::time_point> unhealthy_until_;
  WarmPools pools_;
  std::shared_mutex starting_;  // so that a change of state can wait for starts that are under way
  std::mutex tending_;

  std::mutex mutex_;
  std::set<std::string> owned_;
  std::set<std::string> runaways_;
  bool has_news_ = false;
  std::atomic<bool> is_sweep_due_ = false;
  std::condition_variable_any news_;
  std::jthread upkeep_;
};

}  // namespace provost
