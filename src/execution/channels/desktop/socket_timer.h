// Shuts a socket down when its time has run out. That ends a wait inside a library that has no
// timeouts, without a second thread.
#pragma once

#include <ctime>

#include "base/time.h"

namespace provost::desktop {

class SocketTimer {
 public:
  explicit SocketTimer(int socket);
  SocketTimer(const SocketTimer&) = delete;
  SocketTimer& operator=(const SocketTimer&) = delete;
  ~SocketTimer() { ::timer_delete(timer_); }

  // Zero stops it.
  void set(Duration wait) const;

 private:
  timer_t timer_{};
};

}  // namespace provost::desktop
