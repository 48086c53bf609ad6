#include "control/replicas/heartbeat.h"

#include <condition_variable>

#include "base/log.h"

namespace provost {
namespace {

constexpr int beats_in_a_term = 10;

}  // namespace

Heartbeat::Heartbeat(Database& database, const Lease& lease, const Replicas& replicas,
                     Duration term)
    : database_(database), lease_(lease), replicas_(replicas), term_(term) {
  if (lease.is_shared()) {
    thread_ = std::jthread([this](const std::stop_token& stop) { beat_until(stop); });
  }
}

std::vector<Replica> Heartbeat::silent() const {
  std::vector<Replica> found;
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, sighting] : sightings_) {
    if (sighting.silence >= sighting.replica.lease) {
      found.push_back(sighting.replica);
    }
  }
  return found;
}

void Heartbeat::beat_until(const std::stop_token& stop) {
  const Duration interval = term_ / beats_in_a_term;
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  while (!stopped.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) {
    try {
      beat(interval);
    } catch (const std::exception& error) {
      log_line(std::string("cannot renew the lease: ") + error.what());
    }
  }
}

void Heartbeat::beat(Duration interval) {
  const auto began = std::chrono::steady_clock::now();
  Transaction transaction = database_.begin();
  lease_.check(transaction);
  transaction.execute("UPDATE replicas SET beats = beats + 1 WHERE replica_id = $1",
                      {lease_.replica_id()});
  transaction.commit();
  const std::vector<Replica> all = replicas_.all();
  // What has held this one up may still hold up the others.
  const bool was_held_up = std::chrono::steady_clock::now() - began > term_ / 2;

  const std::scoped_lock lock(mutex_);
  std::map<std::string, Sighting> earlier = std::exchange(sightings_, {});
  for (const Replica& replica : all) {
    if (!replica.is_present() || replica.replica_id == lease_.replica_id()) {
      continue;
    }
    const Sighting& last = earlier[replica.replica_id];
    const bool is_silent =
        last.replica.epoch == replica.epoch && last.replica.beats == replica.beats && !was_held_up;
    sightings_[replica.replica_id] = {replica, is_silent ? last.silence + interval : Duration()};
  }
}

}  // namespace provost
