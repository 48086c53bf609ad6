// The pointer and the keys of a display, as programs get them from real devices.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "contract/pointer.h"
#include "execution/channels/desktop/x_connection.h"

namespace provost::desktop {

// Whatever it has pressed is released when it ends, in the opposite order.
class Hand {
 public:
  explicit Hand(XConnection& connection) : connection_(connection) {}
  Hand(const Hand&) = delete;
  Hand& operator=(const Hand&) = delete;
  ~Hand();

  void move_to(Point point);
  void hold_key(xcb_keycode_t key);
  void hold_button(std::uint8_t button);
  void click(std::uint8_t button);
  // Returns once the server has all of it.
  void let_go();

 private:
  XConnection& connection_;
  std::vector<std::pair<std::uint8_t, std::uint8_t>> releases_;  // the event's type and detail
};

std::uint8_t number_of_button(MouseButton button);

// For what a connection that was cut has left down.
void release_everything(XConnection& connection);

}  // namespace provost::desktop
