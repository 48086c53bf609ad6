#include "execution/channels/desktop/x_connection.h"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <xcb/damage.h>
#include <xcb/randr.h>
#include <xcb/xtest.h>

#include <algorithm>
#include <cstddef>

#include "base/descriptor.h"
#include "base/error.h"

// XCB can look up the host of a display, which a static program cannot rely on. No display here has
// a host, so the linker puts this in its place.
// NOLINTNEXTLINE(readability-identifier-naming): the linker's --wrap prescribes the name.
extern "C" int __wrap_getaddrinfo(const char* /*name*/, const char* /*service*/,
                                  const addrinfo* /*hints*/, addrinfo** /*found*/) {
  return EAI_FAIL;
}

namespace provost::desktop {
namespace {

constexpr Duration longest_call = std::chrono::seconds(10);

[[noreturn]] void throw_silent_display() {
  throw Error(ErrorKind::unavailable,
              "the display does not answer. If that lasts, end Xvfb; it is then started again");
}

// By its abstract name, which no command can remove.
Descriptor connect_to_display() {
  constexpr std::string_view name = "/tmp/.X11-unix/X0";
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(&address.sun_path[1], name.size());
  Descriptor socket(check_call(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                               "make a socket"));
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  check_call(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), size),
             "connect to", "display :0");
  return socket;
}

}  // namespace

XConnection::XConnection(Instant deadline) : deadline_(deadline) {
  Descriptor socket = connect_to_display();
  timer_.emplace(socket.get());
  start_timer();
  connection_.reset(xcb_connect_to_fd(socket.release(), nullptr));
  stop_timer();
  root_ = xcb_setup_roots_iterator(xcb_get_setup(get())).data->root;
  require_extensions();
  // So a program that has grabbed the server does not shut this connection out.
  xcb_test_grab_control(get(), 1);
  hidden_window_ = xcb_generate_id(get());
  xcb_create_window(get(), XCB_COPY_FROM_PARENT, hidden_window_, root_, 0, 0, 1, 1, 0,
                    XCB_WINDOW_CLASS_INPUT_OUTPUT, XCB_COPY_FROM_PARENT, 0, nullptr);
}

void XConnection::require_extensions() {
  for (xcb_extension_t* extension : {&xcb_test_id, &xcb_randr_id, &xcb_damage_id}) {
    start_timer();
    const xcb_query_extension_reply_t* found = xcb_get_extension_data(get(), extension);
    stop_timer();
    if (found == nullptr || found->present == 0) {
      throw Error(ErrorKind::unsupported, "this Xvfb lacks one of XTEST, RANDR and DAMAGE");
    }
  }
  reply(xcb_randr_query_version_reply, xcb_randr_query_version(get(), 1, 3));
  reply(xcb_damage_query_version_reply, xcb_damage_query_version(get(), 1, 1));
}

void XConnection::start_timer() {
  // Keys are still released after the deadline, so a call always gets a moment.
  const auto left = std::chrono::duration_cast<Duration>(deadline_ - instant());
  timer_->set(std::clamp(left, Duration(100), longest_call));
}

void XConnection::stop_timer() {
  timer_->set(Duration(0));
  if (is_broken()) {
    throw_silent_display();
  }
}

std::uint32_t XConnection::owner_of(xcb_window_t window) const {
  const xcb_setup_t* setup = xcb_get_setup(get());
  if (setup == nullptr) {
    throw_silent_display();
  }
  return window & ~setup->resource_id_mask;
}

void XConnection::sync() {
  reply(xcb_get_input_focus_reply, xcb_get_input_focus(get()));
}

XReply<xcb_generic_event_t> XConnection::next_event() const {
  // Reading could wait for the rest of an event. Those before the last reply are in the queue.
  return {xcb_poll_for_queued_event(get()), &std::free};
}

xcb_atom_t XConnection::atom(const std::string& name) {
  xcb_atom_t& known = atoms_[name];
  if (known == XCB_NONE) {
    const auto size = static_cast<std::uint16_t>(name.size());
    const auto made = reply(xcb_intern_atom_reply, xcb_intern_atom(get(), 0, size, name.data()));
    known = made ? made->atom : XCB_NONE;
  }
  return known;
}

std::vector<std::uint32_t> XConnection::numbers(xcb_window_t window, const std::string& property) {
  const auto found =
      reply(xcb_get_property_reply,
            xcb_get_property(get(), 0, window, atom(property), XCB_ATOM_ANY, 0, 65536));
  if (!found || found->format != 32) {
    return {};
  }
  const auto* first = static_cast<const std::uint32_t*>(xcb_get_property_value(found.get()));
  return {first, first + found->value_len};
}

std::string XConnection::bytes(xcb_window_t window, const std::string& property) {
  const auto found =
      reply(xcb_get_property_reply,
            xcb_get_property(get(), 0, window, atom(property), XCB_ATOM_ANY, 0, 256));
  if (!found || found->format != 8) {
    return {};
  }
  return {static_cast<const char*>(xcb_get_property_value(found.get())), found->value_len};
}

bool XConnection::is_shown(xcb_window_t window) {
  const auto found =
      reply(xcb_get_window_attributes_reply, xcb_get_window_attributes(get(), window));
  return found && found->map_state == XCB_MAP_STATE_VIEWABLE;
}

bool XConnection::lists(xcb_window_t window, const std::string& property, const std::string& name) {
  const std::vector<std::uint32_t> listed = numbers(window, property);
  return std::ranges::find(listed, atom(name)) != listed.end();
}

}  // namespace provost::desktop
