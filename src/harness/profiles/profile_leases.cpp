#include "harness/profiles/profile_leases.h"

#include <algorithm>
#include <exception>

#include "base/error.h"
#include "base/ids.h"
#include "base/log.h"

namespace provost {
namespace {

// For a fresh environment's operation to end after its cancel.
constexpr std::chrono::seconds patience_for_holder(15);
constexpr std::chrono::seconds delay_after_failed_sweep(5);
constexpr int most_take_overs = 8;

[[noreturn]] void refuse_as_in_use(const ProfileBinding& binding, const ProfileLease& holder) {
  throw Error(
      ErrorKind::conflict,
      "the profile " + binding.name + " is in use by the environment " + holder.environment_id +
          "; it is free once " +
          (holder.operation_id.empty() ? "that is stopped or destroyed"
                                       : "the operation " + holder.operation_id + " has ended"));
}

// A holder that cannot be stopped must not keep the others running. Throws the last failure.
void try_each(const auto& items, const auto& act) {
  std::exception_ptr failure;
  for (const auto& item : items) {
    try {
      act(item);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace

void ProfileLeases::recover() {
  for (const auto& [tenant, lease] : store_.all_leases()) {
    if (!holders_.is_running(tenant, lease)) {
      store_.remove_lease(tenant, lease, "its holder did not outlast the daemon");
    }
  }
}

void ProfileLeases::take_over() {
  for (const auto& [tenant, lease] : store_.all_leases()) {
    if (!lease.operation_id.empty() && !holders_.is_running(tenant, lease)) {
      store_.remove_lease(tenant, lease, "its holder did not outlast its replica");
    }
  }
  expect(now());
}

ProfileRecord ProfileLeases::profile_in(const EnvironmentRecord& environment) const {
  std::optional<ProfileRecord> profile =
      store_.find(environment.tenant, environment.spec.origin.profile_id);
  if (!profile) {
    throw Error(ErrorKind::conflict, "the profile " + environment.spec.profile +
                                         " is lost: this host has no record of it");
  }
  return std::move(*profile);
}

void ProfileLeases::take(const EnvironmentRecord& environment, const std::string& operation_id) {
  const std::string& tenant = environment.tenant;
  const ProfileBinding binding = profile_in(environment).binding;
  // Nobody is stopped for the sake of a state that does not open.
  store_.open(tenant, binding.profile_id);
  release(environment, "it starts anew");
  // A replay changes nothing that lasts.
  const bool is_replay = environment.spec.origin.blank_volumes;
  for (int take_overs = 0;;) {
    const std::vector<ProfileLease> others = store_.leases_on(tenant, binding.profile_id);
    const auto holder = std::ranges::find(others, false, &ProfileLease::read_only);
    const bool is_held = holder != others.end();
    if (is_held && binding.on_conflict != ProfileConflict::copy) {
      if (binding.on_conflict == ProfileConflict::refuse || is_replay ||
          ++take_overs > most_take_overs) {
        refuse_as_in_use(binding, *holder);
      }
      evict(tenant, *holder,
            "the environment " + environment.title() + " took over its profile " + binding.name);
    } else if (store_.add_lease(tenant, {.lease_id = new_id("lse"),
                                         .profile_id = binding.profile_id,
                                         .environment_id = environment.environment_id,
                                         .operation_id = operation_id,
                                         .subject = environment.subject,
                                         .read_only = is_held || is_replay,
                                         .leased_at = now()})) {
      return;
    }
  }
}

void ProfileLeases::release(const EnvironmentRecord& environment,
                            const std::string& reason) noexcept {
  try {
    if (const auto lease = store_.lease_of(environment.tenant, environment.environment_id)) {
      store_.remove_lease(environment.tenant, *lease, reason);
      const std::scoped_lock lock(mutex_);
      changed_.notify_all();
    }
  } catch (const std::exception& error) {
    log_line("cannot free the profile of " + environment.environment_id + ": " + error.what());
  }
}

// A holder that does not give way in time loses its lease, and so can save nothing more.
void ProfileLeases::evict(const std::string& tenant, const ProfileLease& lease,
                          const std::string& reason) {
  holders_.stop(tenant, lease, reason);
  if (!lease.operation_id.empty()) {
    std::unique_lock lock(mutex_);
    const auto has_given_way = [&] {
      const std::optional<ProfileLease> present = store_.lease_of(tenant, lease.environment_id);
      return !present || present->lease_id != lease.lease_id;
    };
    // Another replica's holder wakes nobody here.
    for (const Time end = now() + patience_for_holder;
         now() < end && !changed_.wait_for(lock, Duration(100), has_given_way);) {
    }
  }
  store_.remove_lease(tenant, lease, reason);
}

std::string ProfileLeases::load(const EnvironmentRecord& environment) {
  const ProfileBinding binding = profile_in(environment).binding;
  ProfileState state = store_.open(environment.tenant, binding.profile_id);
  const std::optional<ProfileLease> lease =
      store_.lease_of(environment.tenant, environment.environment_id);
  if (!lease || lease->profile_id != binding.profile_id) {
    throw Error(ErrorKind::conflict, "the environment does not hold the profile " + binding.name);
  }
  state.lease_id = lease->read_only ? "" : lease->lease_id;
  state.hosts = binding.hosts;
  return write_profile_state(std::move(state));
}

void ProfileLeases::keep(const EnvironmentRecord& environment, std::string_view text) {
  const ProfileRecord profile = profile_in(environment);
  ProfileState state = read_profile_state(text);
  ProfileScope(profile.binding.hosts).confine(state);
  store_.save(profile, environment.environment_id, std::move(state));
}

std::optional<std::uint64_t> ProfileLeases::saved_revision(
    const EnvironmentRecord& environment) const {
  const std::optional<ProfileLease> lease =
      store_.lease_of(environment.tenant, environment.environment_id);
  const std::optional<ProfileRecord> profile =
      lease && !lease->read_only ? store_.find(environment.tenant, lease->profile_id)
                                 : std::nullopt;
  return profile && profile->status == ProfileStatus::active
             ? std::optional(profile->contents.revision)
             : std::nullopt;
}

void ProfileLeases::erase_expired() {
  for (const ProfileRecord& profile : store_.overdue()) {
    store_.end(profile, ProfileStatus::expired, "");
  }
}

void ProfileLeases::end_holders(const std::string& tenant, const std::string& profile_id) {
  const std::optional<ProfileRecord> profile = store_.find(tenant, profile_id);
  if (!profile || !profile->ended_at) {
    return;
  }
  const std::string reason =
      "its profile " + profile->binding.name +
      (profile->status == ProfileStatus::expired ? " expired" : " was revoked");
  try {
    try_each(store_.leases_on(tenant, profile_id),
             [&](const ProfileLease& lease) { evict(tenant, lease, reason); });
  } catch (const std::exception&) {
    expect(now() + delay_after_failed_sweep);
    throw;
  }
}

void ProfileLeases::start_watching() {
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void ProfileLeases::stop_watching() {
  watcher_ = {};
}

void ProfileLeases::expect(Time expiry) {
  const std::scoped_lock lock(mutex_);
  next_sweep_ = std::min(next_sweep_, expiry);
  changed_.notify_all();
}

// The first sweep is for what ended while no daemon ran.
void ProfileLeases::watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    if (const Time awaited = next_sweep_; now() < awaited) {
      const Time until = std::min(awaited, now() + std::chrono::hours(1));
      changed_.wait_until(lock, stop, until, [&] { return next_sweep_ != awaited; });
      continue;
    }
    next_sweep_ = Time::max();
    lock.unlock();
    try {
      sweep();
    } catch (const std::exception& error) {
      log_line(std::string("cannot end an expired or revoked profile: ") + error.what());
      expect(now() + delay_after_failed_sweep);
    }
    lock.lock();
  }
}

void ProfileLeases::sweep() {
  erase_expired();
  expect(store_.next_expiry().value_or(Time::max()));
  try_each(store_.all_leases(),
           [&](const auto& held) { end_holders(held.first, held.second.profile_id); });
}

}  // namespace provost
