// How a channel waits: in short spells, so that it notices a cancel and the deadline.
#pragma once

#include <poll.h>

#include <algorithm>
#include <chrono>

#include "base/error.h"
#include "base/time.h"
#include "execution/channels/errand.h"

namespace provost {

inline constexpr Duration waiting_spell(20);

// The errand was cancelled, or its deadline has passed.
class GivenUp : public Error {
 public:
  using Error::Error;
};

inline void give_up_if_due(const Errand& errand) {
  if (errand.is_cancelled()) {
    throw GivenUp("it was cancelled");
  }
  if (std::chrono::steady_clock::now() >= errand.deadline()) {
    throw GivenUp("it timed out");
  }
}

// At most 20 days, which a server's settings in milliseconds can hold.
inline Duration time_left(const Errand& errand) {
  const auto left =
      std::chrono::ceil<Duration>(errand.deadline() - std::chrono::steady_clock::now());
  return std::clamp<Duration>(left, Duration::zero(), std::chrono::days(20));
}

// Whether the descriptor became ready.
inline bool wait_a_spell(int descriptor, int events) {
  pollfd watched{.fd = descriptor, .events = static_cast<short>(events)};
  return poll(&watched, 1, static_cast<int>(waiting_spell.count())) > 0;
}

}  // namespace provost
