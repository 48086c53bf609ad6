// The operations that this daemon is working on. Safe to use from many threads.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "harness/live_operation.h"

namespace provost {

class InFlight {
 public:
  static constexpr std::size_t most_operations = 1024;

  // Throws `unavailable` beyond the limit, or once closed.
  void add(const std::string& tenant, std::shared_ptr<LiveOperation> operation);
  void remove(const std::string& tenant, const std::string& operation_id);

  // Null if it is not in flight.
  std::shared_ptr<LiveOperation> find(const std::string& tenant,
                                      const std::string& operation_id) const;
  std::size_t size() const;

  // Cancels every operation, and waits until none is left.
  void close();

 private:
  mutable std::mutex mutex_;
  std::condition_variable removed_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<LiveOperation>> operations_;
  bool closed_ = false;
};

}  // namespace provost
