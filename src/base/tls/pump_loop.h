// One thread that shakes hands and moves bytes for any number of TLS connections, so that a slow or
// silent peer holds none.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "base/tls/pump.h"

namespace provost::tls {

struct PumpLimits {
  Duration handshake_patience = std::chrono::seconds(10);
  // One more ends the oldest, so that those who never finish cannot lock out those who do.
  std::size_t handshakes = 512;
  std::size_t connections = 4096;
  // For a peer to take more of what a closed socket pair has left.
  Duration write_patience = std::chrono::minutes(10);
  Duration stop_patience = std::chrono::seconds(1);
};

class PumpLoop {
 public:
  explicit PumpLoop(PumpLimits limits = {});
  PumpLoop(const PumpLoop&) = delete;
  PumpLoop& operator=(const PumpLoop&) = delete;
  // Sends what was written so far, for at most `stop_patience`, and closes every connection.
  ~PumpLoop();

  // Safe to call from any thread.
  void add(std::unique_ptr<Pump> pump);

 private:
  using Number = std::uint64_t;  // of a pump, in the order of arrival

  void run(const std::stop_token& stop);
  void turn(Duration longest_wait);
  void take_arrivals();
  void watch(Number number, int descriptor, bool is_plain) const;
  void advance(Number number);
  void drop(Number number, const std::string& reason);
  void drop_overdue();

  PumpLimits limits_;
  Descriptor poller_;
  Wakeup arrival_;
  std::mutex arrivals_mutex_;
  std::vector<std::unique_ptr<Pump>> arrivals_;

  // For the loop's thread only.
  Number last_number_ = 0;
  std::map<Number, std::unique_ptr<Pump>> pumps_;
  std::map<Number, std::chrono::steady_clock::time_point> handshakes_;  // with their deadlines
  std::set<Number> ready_;
  std::chrono::steady_clock::time_point next_review_;
  std::vector<char> scratch_;
  std::jthread thread_;
};

}  // namespace provost::tls
