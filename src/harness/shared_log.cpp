#include "harness/shared_log.h"

#include <algorithm>

namespace provost {

SharedLog::SharedLog(std::function<SharedPatterns()> secrets,
                     std::function<void(const NetworkEvent&)> audit,
                     std::function<void(const NetworkEvent&)> on_event,
                     std::function<void(const NetworkEvent&)> on_outcome)
    : secrets_(std::move(secrets)),
      audit_(std::move(audit)),
      on_event_(std::move(on_event)),
      on_outcome_(std::move(on_outcome)) {}

void SharedLog::add(std::shared_ptr<NetworkLog> log) {
  const std::scoped_lock lock(mutex_);
  operations_.push_back(std::move(log));
  unattended_.reset();
}

void SharedLog::remove(const NetworkLog& log) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(operations_, [&](const auto& one) { return one.get() == &log; });
}

NetworkRecorder::Amendment SharedLog::note(NetworkEvent event) {
  std::vector<std::pair<std::weak_ptr<NetworkLog>, std::size_t>> places;
  on_event_(event);
  const std::scoped_lock lock(mutex_);
  for (const std::shared_ptr<NetworkLog>& log : operations_) {
    places.emplace_back(log, log->record(event));
  }
  if (operations_.empty()) {
    if (!unattended_) {
      unattended_ = std::make_shared<NetworkLog>(secrets_, audit_);
    }
    unattended_->record(std::move(event));
  }
  return [this, places = std::move(places)](const NetworkEvent& outcome) {
    for (const auto& [held, place] : places) {
      if (const std::shared_ptr<NetworkLog> log = held.lock()) {
        log->amend(place, outcome);
      }
    }
    on_outcome_(outcome);
  };
}

// One long command must not use up the record of those that come after it.
bool SharedLog::is_full() const {
  const std::scoped_lock lock(mutex_);
  return operations_.empty() ? unattended_ && unattended_->is_full()
                             : operations_.back()->is_full();
}

}  // namespace provost
