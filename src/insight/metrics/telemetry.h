// Tells the operator's own tools what has happened: events as lines of JSON in the log, and
// operations as traces. Neither is the record, so nothing waits for them, and both may be lost.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "contract/operation.h"
#include "insight/metrics/audit_feed.h"
#include "insight/metrics/settings.h"

namespace provost {
class Facilities;
}  // namespace provost

namespace provost::metrics {

using SettingsSource = std::function<std::shared_ptr<const MetricsSettings>()>;

class Telemetry {
 public:
  Telemetry(Facilities& facilities, SettingsSource settings);

  bool is_on() const;
  void tell(const std::string& tenant, const std::vector<AuditEvent>& events,
            const std::vector<std::shared_ptr<const Operation>>& ended);

 private:
  void send_regularly(const std::stop_token& stop);
  // False if it is worth trying again.
  bool send(const std::string& request);

  Facilities& facilities_;
  SettingsSource settings_;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<std::string> requests_;
  std::size_t waiting_bytes_ = 0;
  std::string problem_;  // the last one logged
  std::jthread sender_;
};

}  // namespace provost::metrics
