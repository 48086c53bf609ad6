// A connection to display :0 on which no call can hang. A server that keeps a call waiting beyond
// the deadline, or for ten seconds, is cut off, and this and every later call throws.
#pragma once

#include <xcb/xcb.h>

#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "execution/channels/desktop/socket_timer.h"
#include "execution/channels/desktop/time_allowance.h"

namespace provost::desktop {

template <class Reply>
using XReply = std::unique_ptr<Reply, decltype(&std::free)>;

class XConnection {
 public:
  explicit XConnection(Instant deadline);

  void set_deadline(Instant deadline) { deadline_ = deadline; }
  bool is_broken() const { return xcb_connection_has_error(get()) != 0; }

  // Requests are only queued. The caller must sync() before it has queued some hundreds.
  xcb_connection_t* get() const { return connection_.get(); }
  xcb_window_t root() const { return root_; }
  // One of this connection's own, which is never shown.
  xcb_window_t hidden_window() const { return hidden_window_; }
  // The same for all windows that one program has made.
  std::uint32_t owner_of(xcb_window_t window) const;

  // Null if the request failed, as it does for a window that has just gone.
  template <class Reply, class Cookie>
  XReply<Reply> reply(Reply* (*take)(xcb_connection_t*, Cookie, xcb_generic_error_t**),
                      Cookie cookie) {
    xcb_generic_error_t* failure = nullptr;
    start_timer();
    XReply<Reply> result(take(get(), cookie, &failure), &std::free);
    std::free(failure);
    stop_timer();
    return result;
  }
  // Returns once the server has done all that was asked.
  void sync();
  // Null if none has come.
  XReply<xcb_generic_event_t> next_event() const;

  xcb_atom_t atom(const std::string& name);
  // Empty if the window has no such property.
  std::vector<std::uint32_t> numbers(xcb_window_t window, const std::string& property);
  std::string bytes(xcb_window_t window, const std::string& property);
  bool is_shown(xcb_window_t window);
  bool lists(xcb_window_t window, const std::string& property, const std::string& name);

 private:
  void start_timer();
  void stop_timer();
  void require_extensions();

  std::optional<SocketTimer> timer_;
  std::unique_ptr<xcb_connection_t, decltype(&xcb_disconnect)> connection_{nullptr,
                                                                           &xcb_disconnect};
  Instant deadline_;
  xcb_window_t root_ = XCB_NONE;
  xcb_window_t hidden_window_ = XCB_NONE;
  std::map<std::string, xcb_atom_t> atoms_;
};

}  // namespace provost::desktop
