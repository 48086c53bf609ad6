#include "harness/in_flight.h"

#include <algorithm>

#include "base/error.h"
#include "harness/quotas.h"

namespace provost {

void InFlight::add(const std::string& tenant, std::shared_ptr<LiveOperation> operation,
                   std::string environment_id, std::shared_ptr<QuotaPlace> place) {
  const std::scoped_lock lock(mutex_);
  if (closed_) {
    throw Error(ErrorKind::unavailable, "the daemon is stopping; nothing was run");
  }
  if (entries_.size() >= most_operations) {
    throw Error(ErrorKind::unavailable, "the limit of " + std::to_string(most_operations) +
                                            " operations at once is reached; nothing was run");
  }
  std::pair key{tenant, operation->operation_id()};
  entries_.emplace(std::move(key),
                   Entry{std::move(operation), std::move(environment_id), std::move(place)});
}

void InFlight::remove(const std::string& tenant, const std::string& operation_id) {
  const std::scoped_lock lock(mutex_);
  entries_.erase({tenant, operation_id});
  changed_.notify_all();
}

void InFlight::note(const std::string& tenant, const std::string& operation_id, Presence presence) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_.at({tenant, operation_id});
  entry.presence = presence;
  entry.worker = std::this_thread::get_id();
  if (closed_ && presence != Presence::rooted) {
    entry.operation->interrupts().cancel();
  }
  changed_.notify_all();
}

std::shared_ptr<LiveOperation> InFlight::find(const std::string& tenant,
                                              const std::string& operation_id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find({tenant, operation_id});
  return found == entries_.end() ? nullptr : found->second.operation;
}

std::shared_ptr<QuotaPlace> InFlight::awaited_place(const std::string& tenant,
                                                    const std::string& operation_id) const {
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<QuotaPlace>& place = entries_.at({tenant, operation_id}).place;
  return place && !place->is_granted() ? place : nullptr;
}

std::size_t InFlight::size() const {
  const std::scoped_lock lock(mutex_);
  return entries_.size();
}

std::vector<std::string> InFlight::naming(const std::string& tenant,
                                          const std::string& environment_id) const {
  std::vector<std::string> ids;
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, entry] : entries_) {
    if (key.first == tenant && entry.environment_id == environment_id &&
        entry.worker != std::this_thread::get_id()) {
      ids.push_back(key.second);
    }
  }
  return ids;
}

void InFlight::wait_until_outside(const std::string& tenant,
                                  const std::vector<std::string>& operation_ids) {
  std::unique_lock lock(mutex_);
  for (const std::string& id : operation_ids) {
    changed_.wait(lock, [&] {
      const auto found = entries_.find({tenant, id});
      return found == entries_.end() || found->second.presence == Presence::outside;
    });
  }
}

bool InFlight::is_inherited(const std::string& environment_id, Time created_at) const {
  const std::scoped_lock lock(mutex_);
  return created_at < opened_at_ || inherited_.contains(environment_id);
}

void InFlight::note_inherited(const std::string& environment_id) {
  const std::scoped_lock lock(mutex_);
  inherited_.insert(environment_id);
}

void InFlight::close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  for (const auto& [key, entry] : entries_) {
    if (entry.presence != Presence::rooted) {
      entry.operation->interrupts().cancel();
    }
  }
  changed_.wait(lock, [&] {
    return std::ranges::none_of(
        entries_, [](const auto& one) { return one.second.presence == Presence::inside; });
  });
}

bool InFlight::is_closed() const {
  const std::scoped_lock lock(mutex_);
  return closed_;
}

void InFlight::wait_until_empty() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return entries_.empty(); });
}

}  // namespace provost
