// Keeps the tallies in step with the records, in the background and before each reading. Any
// replica may count any event. Safe to use from many threads.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <thread>

#include "contract/provider_descriptor.h"
#include "insight/metrics/audit_feed.h"

namespace provost {
class Harness;
struct Services;
}  // namespace provost

namespace provost::metrics {

class Telemetry;

class Tallier {
 public:
  Tallier(Services& services, Harness& harness, Telemetry& telemetry);

  // Counts the events so far, and the time that this daemon's environments have taken. It gives up
  // after some seconds, and leaves the rest to the background.
  void catch_up();
  // After the last operation.
  void shut_down() noexcept;

 private:
  using Clock = std::chrono::steady_clock;

  // False if some are left.
  bool count_events(Clock::time_point deadline);
  bool count_next_events(FeedCursor& cursor);
  void count_traffic();
  void count_environments();
  void count_warm_pools();
  void count_regularly(const std::stop_token& stop);

  Services& services_;
  Harness& harness_;
  Telemetry& telemetry_;
  std::mutex mutex_;  // held while counting
  Clock::time_point next_sweep_;
  std::map<std::string, int> failures_;                  // in a row, by tenant
  std::map<std::string, WarmPoolStatus> counted_pools_;  // summed for each provider
  std::jthread thread_;
};

}  // namespace provost::metrics
