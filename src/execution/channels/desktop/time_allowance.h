// The time that a request on a desktop has left, which also ends when its caller leaves.
#pragma once

#include <chrono>

#include "base/time.h"

namespace provost::desktop {

using Instant = std::chrono::steady_clock::time_point;

Instant instant();

class TimeAllowance {
 public:
  // `departure` is as a ScreenClient's, or -1.
  explicit TimeAllowance(Duration timeout, int departure = -1);

  Instant end() const { return end_; }
  // The end of a wait of this length. It leaves time for an answer.
  Instant after(Duration wait) const;
  Instant last_wait_end() const { return last_wait_end_; }
  bool is_spent() const { return instant() >= last_wait_end_; }
  bool caller_has_left() const;

  // Until then, or until `readable` is. Throws once the caller has left.
  void pause_until(Instant until, int readable = -1) const;
  void pause(Duration wait) const { pause_until(after(wait)); }

  // Whether the condition came true by then.
  bool wait_for(Instant until, const auto& condition) const {
    while (!condition()) {
      if (instant() >= until) {
        return false;
      }
      pause(Duration(10));
    }
    return true;
  }

 private:
  Instant end_;
  Instant last_wait_end_;
  int departure_;
};

}  // namespace provost::desktop
