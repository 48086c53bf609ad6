// What living environments have done on the network since it was last asked. Their operations'
// records cannot tell: an event is in that of each one that is running, or of none. Safe to use
// from many threads.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "base/time.h"

namespace provost {

struct NetworkEvent;

struct MeteredTraffic {
  Time since = now();
  std::map<std::string, std::int64_t> blocked;  // by host; "" for those beyond the first hundred
  std::int64_t unexpected = 0;                  // connections that only the level `open` allowed
  std::int64_t packages = 0;
  std::int64_t bytes = 0;
};

class TrafficMeter {
 public:
  using Place = std::pair<std::string, std::string>;  // the tenant and the environment's id

  // The event's host must have been masked.
  void note(const Place& place, const NetworkEvent& event);
  void note_bytes(const Place& place, std::uint64_t bytes);

  std::map<Place, MeteredTraffic> take();

 private:
  std::mutex mutex_;
  std::map<Place, MeteredTraffic> traffic_;
};

}  // namespace provost
