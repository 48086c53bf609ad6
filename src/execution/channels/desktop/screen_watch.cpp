#include "execution/channels/desktop/screen_watch.h"

#include <xcb/damage.h>

#include <algorithm>

#include "base/error.h"

namespace provost::desktop {
namespace {

constexpr Duration between_pictures{25};

}  // namespace

ScreenWatch::ScreenWatch(XConnection& connection)
    : connection_(connection), damage_(xcb_generate_id(connection.get())) {
  // One event, and no other until the next picture is taken, so none pile up between requests.
  xcb_damage_create(connection.get(), damage_, connection.root(),
                    XCB_DAMAGE_REPORT_LEVEL_NON_EMPTY);
}

void ScreenWatch::read_events() {
  const xcb_atom_t ping = connection_.atom("_NET_WM_PING");
  connection_.sync();
  const int drawn =
      xcb_get_extension_data(connection_.get(), &xcb_damage_id)->first_event + XCB_DAMAGE_NOTIFY;
  while (const auto event = connection_.next_event()) {
    const int type = event->response_type & 0x7f;
    is_outdated_ = is_outdated_ || type == drawn;
    if (type == XCB_CLIENT_MESSAGE) {
      const auto& data = reinterpret_cast<xcb_client_message_event_t*>(event.get())->data.data32;
      has_pong_ = has_pong_ || (data[0] == ping && data[1] == last_ping_);
    }
  }
}

Picture ScreenWatch::picture() {
  xcb_connection_t* x = connection_.get();
  // A second try is for a screen that shrinks between the two requests.
  for (int tries = 0; tries < 3; ++tries) {
    read_events();
    const auto size =
        connection_.reply(xcb_get_geometry_reply, xcb_get_geometry(x, connection_.root()));
    if (!size) {
      continue;
    }
    if (!is_outdated_ && picture_.whole() == Area{0, 0, size->width, size->height}) {
      return picture_;
    }
    xcb_damage_subtract(x, damage_, XCB_NONE, XCB_NONE);
    const auto image = connection_.reply(
        xcb_get_image_reply, xcb_get_image(x, XCB_IMAGE_FORMAT_Z_PIXMAP, connection_.root(), 0, 0,
                                           size->width, size->height, ~0U));
    is_outdated_ = !image;
    if (image) {
      const std::string_view pixels(reinterpret_cast<char*>(xcb_get_image_data(image.get())),
                                    xcb_get_image_data_length(image.get()));
      Picture taken(size->width, pixels, picture_);
      if (looks_different(picture_, taken, everywhere)) {
        changed_at_ = instant();
      }
      picture_ = std::move(taken);
      return picture_;
    }
  }
  throw Error("cannot read the screen");
}

ScreenWatch::Rest ScreenWatch::wait_for_rest(const Wait& wait, const TimeAllowance& time) {
  Picture earlier = picture();
  Instant still_since = std::max(changed_at_, wait.from);
  Instant looked_at = instant();
  Rest rest;
  // On a busy machine, the time can pass without anybody having run.
  const auto enough_looks = static_cast<int>(wait.quiet / between_pictures / 2);
  int looks_left = looked_at - still_since < wait.quiet / 2 ? enough_looks : 0;
  while (looked_at - still_since < wait.quiet || looks_left > 0) {
    if (looked_at >= wait.until) {
      return rest;
    }
    time.pause(between_pictures);
    wait_for_program(wait.window, wait.until, time);
    const Picture current = picture();
    --looks_left;
    looked_at = instant();
    if (looks_different(earlier, current, wait.place)) {
      still_since = looked_at;
      looks_left = enough_looks;
      rest.is_busy_around = false;
      earlier = current;
    } else if (looks_different(earlier, current, wait.around)) {
      rest.is_busy_around = true;
    }
  }
  rest.is_still = true;
  return rest;
}

bool ScreenWatch::can_ask_program(xcb_window_t window) {
  return window != XCB_NONE && connection_.lists(window, "WM_PROTOCOLS", "_NET_WM_PING");
}

bool ScreenWatch::wait_for_program(xcb_window_t window, Instant until, const TimeAllowance& time) {
  if (!can_ask_program(window)) {
    return true;
  }
  // The answer goes to whoever listens to the root's children.
  struct Listening {
    XConnection& connection;
    void select(std::uint32_t events) const {
      xcb_change_window_attributes(connection.get(), connection.root(), XCB_CW_EVENT_MASK, &events);
    }
    ~Listening() { select(XCB_EVENT_MASK_NO_EVENT); }
  };
  const Listening listening{connection_};
  listening.select(XCB_EVENT_MASK_SUBSTRUCTURE_NOTIFY);

  has_pong_ = false;
  ++last_ping_;
  xcb_client_message_event_t ping{.response_type = XCB_CLIENT_MESSAGE,
                                  .format = 32,
                                  .window = window,
                                  .type = connection_.atom("WM_PROTOCOLS")};
  ping.data.data32[0] = connection_.atom("_NET_WM_PING");
  ping.data.data32[1] = last_ping_;
  ping.data.data32[2] = window;
  xcb_send_event(connection_.get(), 0, window, XCB_EVENT_MASK_NO_EVENT,
                 reinterpret_cast<const char*>(&ping));
  return time.wait_for(until, [&] {
    read_events();
    return has_pong_ || !can_ask_program(window) || !connection_.is_shown(window);
  });
}

}  // namespace provost::desktop
