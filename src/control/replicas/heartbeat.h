// Renews a replica's lease ten times in each of its terms, and notes who has let theirs run out.
//
// No clocks are compared. Another's silence is counted in this one's own beats, so the time in
// which the database is away, or this one stalls, is held against nobody.
#pragma once

#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "control/replicas/replicas.h"

namespace provost {

class Heartbeat {
 public:
  // Does nothing for a lone daemon.
  Heartbeat(Database& database, const Lease& lease, const Replicas& replicas, Duration term);

  Duration term() const { return term_; }
  // Those that count as present, and have been silent for their whole term.
  std::vector<Replica> silent() const;

 private:
  struct Sighting {
    Replica replica;
    Duration silence{};
  };

  void beat_until(const std::stop_token& stop);
  void beat(Duration interval);

  Database& database_;
  const Lease& lease_;
  const Replicas& replicas_;
  const Duration term_;
  mutable std::mutex mutex_;
  std::map<std::string, Sighting> sightings_;
  std::jthread thread_;
};

}  // namespace provost
