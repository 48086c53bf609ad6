// Where the network events of a living environment go: to each operation that is running there, or
// with none to the audit log. Safe to use from many threads.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "execution/gateway/network_log.h"

namespace provost {

class SharedLog final : public NetworkRecorder {
 public:
  // `audit` is told of each event that no operation gets, if it is the first of its kind since the
  // last operation. `on_event` is told of all, once each, and `on_outcome` when a connection has
  // ended.
  SharedLog(std::function<SharedPatterns()> secrets, std::function<void(const NetworkEvent&)> audit,
            std::function<void(const NetworkEvent&)> on_event,
            std::function<void(const NetworkEvent&)> on_outcome);

  void add(std::shared_ptr<NetworkLog> log);
  // When it returns, the log gets no new event.
  void remove(const NetworkLog& log);

  Amendment note(NetworkEvent event) override;
  bool is_full() const override;

 private:
  std::function<SharedPatterns()> secrets_;
  std::function<void(const NetworkEvent&)> audit_;
  std::function<void(const NetworkEvent&)> on_event_;
  std::function<void(const NetworkEvent&)> on_outcome_;

  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<NetworkLog>> operations_;
  std::shared_ptr<NetworkLog> unattended_;
};

}  // namespace provost
