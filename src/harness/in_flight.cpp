#include "harness/in_flight.h"

#include "base/error.h"

namespace provost {

void InFlight::add(const std::string& tenant, std::shared_ptr<LiveOperation> operation) {
  const std::scoped_lock lock(mutex_);
  if (closed_) {
    throw Error(ErrorKind::unavailable, "the daemon is stopping; nothing was run");
  }
  if (operations_.size() >= most_operations) {
    throw Error(ErrorKind::unavailable, "the limit of " + std::to_string(most_operations) +
                                            " operations at once is reached; nothing was run");
  }
  std::pair key{tenant, operation->operation_id()};
  operations_.emplace(std::move(key), std::move(operation));
}

void InFlight::remove(const std::string& tenant, const std::string& operation_id) {
  const std::scoped_lock lock(mutex_);
  operations_.erase({tenant, operation_id});
  removed_.notify_all();
}

std::shared_ptr<LiveOperation> InFlight::find(const std::string& tenant,
                                              const std::string& operation_id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = operations_.find({tenant, operation_id});
  return found == operations_.end() ? nullptr : found->second;
}

std::size_t InFlight::size() const {
  const std::scoped_lock lock(mutex_);
  return operations_.size();
}

void InFlight::close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  for (const auto& [key, operation] : operations_) {
    operation->interrupts().cancel();
  }
  removed_.wait(lock, [&] { return operations_.empty(); });
}

}  // namespace provost
