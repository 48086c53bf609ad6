#include "harness/calls/held_requests.h"

#include <algorithm>

namespace provost {

HeldRequests::Watch::Watch(HeldRequests& all, Place place) : all_(all) {
  const std::scoped_lock lock(all_.mutex_);
  own_ = all_.watches_.emplace(std::move(place), this);
}

HeldRequests::Watch::~Watch() {
  const std::scoped_lock lock(all_.mutex_);
  all_.watches_.erase(own_);
}

void HeldRequests::Watch::claim() {
  const std::scoped_lock lock(all_.mutex_);
  claim_ = ++all_.claims_;
}

void HeldRequests::Watch::add_open_ones() {
  const std::scoped_lock lock(all_.mutex_);
  for (auto [one, end] = all_.entries_.equal_range(own_->first); one != end; ++one) {
    take(one->second);
  }
}

std::vector<HeldRequests::Entry> HeldRequests::Watch::entries() const {
  const std::scoped_lock lock(all_.mutex_);
  return entries_;
}

std::shared_ptr<const Wakeup> HeldRequests::Watch::arrivals() {
  auto wakeup = std::make_shared<const Wakeup>();
  const std::scoped_lock lock(all_.mutex_);
  arrivals_ = wakeup;
  return wakeup;
}

void HeldRequests::Watch::take(const Entry& entry) {
  if (std::ranges::count(entries_, entry.operation_id, &Entry::operation_id) > 0) {
    return;
  }
  if (entries_.size() >= most_listed) {
    const auto latest_over = std::find_if_not(entries_.rbegin(), entries_.rend(),
                                              [](const Entry& other) { return other.is_open(); });
    if (latest_over != entries_.rend()) {
      entries_.erase(std::prev(latest_over.base()));
    }
  }
  entries_.push_back(entry);
  if (const std::shared_ptr<const Wakeup> wakeup = arrivals_.lock()) {
    wakeup->wake();
  }
}

void HeldRequests::add(const Place& place, const Entry& entry) {
  const std::scoped_lock lock(mutex_);
  entries_.emplace(place, entry);
  Watch* latest = nullptr;
  for (auto [one, end] = watches_.equal_range(place); one != end; ++one) {
    Watch* watch = one->second;
    if (watch->claim_ == 0) {
      watch->take(entry);
    } else if (latest == nullptr || watch->claim_ > latest->claim_) {
      latest = watch;
    }
  }
  if (latest != nullptr) {
    latest->take(entry);
  }
}

void HeldRequests::remove(const Place& place, const Entry& entry) {
  const std::scoped_lock lock(mutex_);
  const auto [first, end] = entries_.equal_range(place);
  const auto found = std::find_if(
      first, end, [&](const auto& one) { return one.second.operation_id == entry.operation_id; });
  if (found != end) {
    entries_.erase(found);
  }
}

}  // namespace provost
