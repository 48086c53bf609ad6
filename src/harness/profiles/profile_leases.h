// Which environments have which profile. One of them at most may save, and only under the lease
// that it has now. An environment has a lease only while it has processes.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "contract/environment_record.h"
#include "control/profiles/profile_store.h"

namespace provost {

struct HolderAccess {
  // Whether its environment may have processes, here or with another replica.
  std::function<bool(const std::string& tenant, const ProfileLease&)> is_running;
  // Stops a living environment, or begins to cancel the operation of a fresh one.
  std::function<void(const std::string& tenant, const ProfileLease&, const std::string& reason)>
      stop;
};

class ProfileLeases {
 public:
  ProfileLeases(ProfileStore& store, HolderAccess holders)
      : store_(store), holders_(std::move(holders)) {}

  // Once the living environments are known: frees what the others held under an earlier daemon.
  void recover();
  // After another replica has gone: frees what its fresh environments held.
  void take_over();
  // From then on, expired profiles are erased and their holders stopped.
  void start_watching();
  void stop_watching();
  void expect(Time expiry);

  // All of these take an environment that has a profile, and whose caller may have that.

  // By the profile's conflict policy. Throws `conflict` if it is in use, or no longer active.
  // `operation_id` is that of a fresh environment.
  void take(const EnvironmentRecord& environment, const std::string& operation_id = {});
  // Safe to repeat. It only logs a failure.
  void release(const EnvironmentRecord& environment, const std::string& reason) noexcept;

  // The state for its driver. Throws `conflict` unless it has a lease on an active profile.
  std::string load(const EnvironmentRecord& environment);
  // A `state` frame. Throws, and keeps the last good state, unless it may save and that is valid.
  void keep(const EnvironmentRecord& environment, std::string_view text);
  // Nothing unless it may save.
  std::optional<std::uint64_t> saved_revision(const EnvironmentRecord& environment) const;

  void erase_expired();
  // Of a profile that has ended.
  void end_holders(const std::string& tenant, const std::string& profile_id);

 private:
  ProfileRecord profile_in(const EnvironmentRecord& environment) const;
  void evict(const std::string& tenant, const ProfileLease& lease, const std::string& reason);
  void watch(const std::stop_token& stop);
  void sweep();

  ProfileStore& store_;
  HolderAccess holders_;
  std::mutex mutex_;
  std::condition_variable_any changed_;  // a lease has ended, or `next_sweep_` is earlier
  Time next_sweep_;
  std::jthread watcher_;
};

}  // namespace provost
