#include "execution/channels/desktop/input.h"

#include <xcb/xtest.h>

#include <algorithm>
#include <array>
#include <exception>
#include <ranges>

namespace provost::desktop {
namespace {

void send_input(XConnection& connection, std::uint8_t type, std::uint8_t detail, Point at = {}) {
  xcb_test_fake_input(connection.get(), type, detail, XCB_CURRENT_TIME, connection.root(),
                      static_cast<std::int16_t>(at.x), static_cast<std::int16_t>(at.y), 0);
}

}  // namespace

Hand::~Hand() {
  try {
    if (!releases_.empty()) {
      let_go();
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next connection does it.
  }
}

void Hand::move_to(Point point) {
  send_input(connection_, XCB_MOTION_NOTIFY, 0, point);
  connection_.sync();
}

void Hand::hold_key(xcb_keycode_t key) {
  const std::pair<std::uint8_t, std::uint8_t> release{XCB_KEY_RELEASE, key};
  if (std::ranges::find(releases_, release) == releases_.end()) {
    releases_.push_back(release);
    send_input(connection_, XCB_KEY_PRESS, key);
  }
}

void Hand::hold_button(std::uint8_t button) {
  releases_.emplace_back(XCB_BUTTON_RELEASE, button);
  send_input(connection_, XCB_BUTTON_PRESS, button);
  connection_.sync();
}

void Hand::click(std::uint8_t button) {
  send_input(connection_, XCB_BUTTON_PRESS, button);
  send_input(connection_, XCB_BUTTON_RELEASE, button);
  connection_.sync();
}

void Hand::let_go() {
  for (const auto& [type, detail] : std::views::reverse(releases_)) {
    send_input(connection_, type, detail);
  }
  releases_.clear();
  connection_.sync();
}

std::uint8_t number_of_button(MouseButton button) {
  // 4 to 7 are the wheel's.
  constexpr std::array<std::uint8_t, 5> numbers{1, 2, 3, 8, 9};
  return numbers.at(static_cast<std::size_t>(button));
}

void release_everything(XConnection& connection) {
  const auto down = connection.reply(xcb_query_keymap_reply, xcb_query_keymap(connection.get()));
  for (int key = 8; down && key < 256; ++key) {
    if ((down->keys[key / 8] & (1 << (key % 8))) != 0) {
      send_input(connection, XCB_KEY_RELEASE, static_cast<std::uint8_t>(key));
    }
  }
  // The server drops the release of a button that is up.
  for (std::uint8_t button = 1; button <= 9; ++button) {
    send_input(connection, XCB_BUTTON_RELEASE, button);
  }
  connection.sync();
}

}  // namespace provost::desktop
