#include "execution/channels/desktop/time_allowance.h"

#include <poll.h>

#include <algorithm>
#include <array>

#include "base/descriptor.h"
#include "base/error.h"

namespace provost::desktop {

Instant instant() {
  return std::chrono::steady_clock::now();
}

TimeAllowance::TimeAllowance(Duration timeout, int departure)
    : end_(instant() + std::min<Duration>(timeout, std::chrono::days(365))),
      last_wait_end_(end_ - std::min(timeout / 4, Duration(200))),
      departure_(departure) {}

Instant TimeAllowance::after(Duration wait) const {
  return std::min(instant() + wait, last_wait_end_);
}

bool TimeAllowance::caller_has_left() const {
  return departure_ >= 0 && wait_readable(departure_, Duration(0));
}

void TimeAllowance::pause_until(Instant until, int readable) const {
  std::array<pollfd, 2> watched{{{departure_, POLLIN, 0}, {readable, POLLIN, 0}}};
  retry_interrupted([&] {
    const Duration left = std::chrono::ceil<Duration>(until - instant());
    const Duration wait = std::clamp<Duration>(left, Duration(0), std::chrono::hours(1));
    return ::poll(watched.data(), watched.size(), static_cast<int>(wait.count()));
  });
  if (watched[0].revents != 0) {
    throw Error("the step was cancelled");
  }
}

}  // namespace provost::desktop
