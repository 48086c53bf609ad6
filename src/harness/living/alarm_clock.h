// One timer for all living environments. Safe to use from many threads.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "base/time.h"
#include "base/worker_pool.h"

namespace provost {

class AlarmClock {
 public:
  // More that are due wait for their turn.
  static constexpr std::size_t most_ringing = 8;

  AlarmClock() = default;
  AlarmClock(const AlarmClock&) = delete;
  AlarmClock& operator=(const AlarmClock&) = delete;
  ~AlarmClock() { stop(); }

  // No alarm rings before this. `ring` is called on a worker thread, and may block.
  void start(std::function<void(const std::string& key)> ring);
  // Returns when none is ringing.
  void stop();

  // Of two alarms for one key, the earlier stays.
  void set(const std::string& key, Time time);
  void cancel(const std::string& key);

 private:
  void run();
  void ring(const std::string& key);

  std::function<void(const std::string&)> ring_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Time> times_;
  std::set<std::pair<Time, std::string>> queue_;
  std::size_t ringing_ = 0;
  bool is_stopped_ = false;
  WorkerPool workers_;
  std::thread timer_;
};

}  // namespace provost
