// Lets callers wait for operations that this replica is not working on, by watching the ledger. So
// they get the outcome whichever replica records it, and the output once that is stored. Safe to
// use from many threads.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "harness/live_operation.h"

namespace provost {

struct Services;

class DistantOperations {
 public:
  explicit DistantOperations(Services& services) : services_(services) {}

  // For one that is parked or in flight. A cancel through its interrupts reaches its replica.
  std::shared_ptr<LiveOperation> watch(const Operation& operation);

  // Brings all up to date, and lets go of those that nobody waits for.
  void look();
  // Those who wait, now or later, are told that the daemon is stopping.
  void close();

 private:
  using Key = std::pair<std::string, std::string>;
  struct Watched {
    std::shared_ptr<LiveOperation> live;
    OperationState state = OperationState::authorized;
    bool is_cancel_sent = false;
  };

  // False once it has ended.
  bool look_at(const Key& key, Watched& watched);

  Services& services_;
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<Watched>> watched_;
  bool is_closed_ = false;
};

}  // namespace provost
