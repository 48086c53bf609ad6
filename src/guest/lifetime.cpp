#include "guest/lifetime.h"

#include <fcntl.h>

#include <algorithm>

#include "base/files.h"

namespace provost {

using namespace std::chrono_literals;

// Thousands of guests may be idle, so they wake rarely. A user has few inotify instances, and any
// number of these older notifications.
Lifetime::Lifetime(const std::string& storage_folder)
    : storage_(open_folder(storage_folder)),
      look_interval_(fcntl(storage_.get(), F_NOTIFY, DN_DELETE | DN_MULTISHOT) == 0 ? 60s : 10s),
      next_look_(Clock::now() + look_interval_) {}

// The folder itself goes just after its last entry.
void Lifetime::note_removal() {
  next_look_ = Clock::now() + 1s;
}

bool Lifetime::has_lost_files() {
  if (Clock::now() < next_look_) {
    return false;
  }
  next_look_ = Clock::now() + look_interval_;
  const auto status = status_of(storage_.get(), "");
  return status && status->st_nlink == 0;
}

// The regular look also bounds how late a step of the wall clock is noticed.
Lifetime::Clock::time_point Lifetime::next_step() const {
  if (!expires_at_ || has_expired()) {
    return next_look_;
  }
  const auto left = std::min<std::chrono::microseconds>(*expires_at_ - now(), look_interval_);
  return std::min(next_look_, Clock::now() + left);
}

}  // namespace provost
