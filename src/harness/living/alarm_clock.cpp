#include "harness/living/alarm_clock.h"

#include "base/log.h"

namespace provost {

void AlarmClock::start(std::function<void(const std::string& key)> ring) {
  ring_ = std::move(ring);
  timer_ = std::thread([this] { run(); });
}

void AlarmClock::stop() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopped_ = true;
  }
  changed_.notify_all();
  if (timer_.joinable()) {
    timer_.join();
  }
  workers_.wait_until_idle();
}

void AlarmClock::set(const std::string& key, Time time) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = times_.emplace(key, time);
  if (!is_new && entry->second <= time) {
    return;
  }
  queue_.erase({entry->second, key});
  entry->second = time;
  const auto place = queue_.emplace(time, key).first;
  if (place == queue_.begin()) {
    changed_.notify_all();
  }
}

void AlarmClock::cancel(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  if (const auto entry = times_.extract(key)) {
    queue_.erase({entry.mapped(), key});
  }
}

void AlarmClock::run() {
  std::unique_lock lock(mutex_);
  while (!is_stopped_) {
    if (queue_.empty() || ringing_ == most_ringing) {
      changed_.wait(lock);
      continue;
    }
    const std::pair<Time, std::string> next = *queue_.begin();
    if (next.first > now()) {
      changed_.wait_until(lock, next.first);
      continue;
    }
    try {
      workers_.start([this, key = next.second] { ring(key); });
      ++ringing_;
      queue_.erase(next);
      times_.erase(next.second);
    } catch (const std::exception& error) {
      log_line("cannot attend to " + next.second + " yet: " + error.what());
      changed_.wait_for(lock, std::chrono::seconds(1));
    }
  }
}

void AlarmClock::ring(const std::string& key) {
  try {
    ring_(key);
  } catch (const std::exception& error) {
    log_line("cannot attend to " + key + ": " + error.what());
  }
  const std::scoped_lock lock(mutex_);
  --ringing_;
  changed_.notify_all();
}

}  // namespace provost
