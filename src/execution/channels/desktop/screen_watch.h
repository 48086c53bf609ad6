// Takes pictures of the screen, and waits for it to come to rest. The server says when something
// has been drawn, so a still screen is not read again.
#pragma once

#include <functional>

#include "execution/channels/desktop/picture.h"
#include "execution/channels/desktop/x_connection.h"

namespace provost::desktop {

// Any screen lies within it.
inline constexpr Area everywhere{0, 0, 1 << 16, 1 << 16};

// A screen that has not changed for so long is still.
inline constexpr Duration usual_quiet{150};

class ScreenWatch {
 public:
  explicit ScreenWatch(XConnection& connection);

  Picture picture();
  // As far as the pictures tell.
  bool is_still() const { return instant() - changed_at_ >= usual_quiet; }

  struct Rest {
    bool is_still = false;
    bool is_busy_around = false;  // `around` went on changing while the place was still
  };
  struct Wait {
    Area place = everywhere;
    Area around;
    Duration quiet = usual_quiet;
    Instant from;  // stillness before this does not count
    Instant until;
    xcb_window_t window = XCB_NONE;  // whose program must have had the chance to draw
  };
  Rest wait_for_rest(const Wait& wait, const TimeAllowance& time);

  // Whether the program of this window has handled all its input by then. True if it cannot say.
  bool wait_for_program(xcb_window_t window, Instant until, const TimeAllowance& time);
  bool can_ask_program(xcb_window_t window);

 private:
  void read_events();

  XConnection& connection_;
  std::uint32_t damage_;
  bool is_outdated_ = true;
  Picture picture_;
  Instant changed_at_;
  std::uint32_t last_ping_ = 0;
  bool has_pong_ = false;
};

}  // namespace provost::desktop
