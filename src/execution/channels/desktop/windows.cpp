#include "execution/channels/desktop/windows.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/text.h"

namespace provost::desktop {
namespace {

constexpr std::size_t most_windows_read = 256;
constexpr std::uint32_t from_a_pager = 2;  // which a window manager obeys as it does the user

WindowId surface_of(XConnection& connection, WindowId window) {
  for (int depth = 0; depth < 64 && window != XCB_NONE; ++depth) {
    const auto tree =
        connection.reply(xcb_query_tree_reply, xcb_query_tree(connection.get(), window));
    if (tree && tree->parent == connection.root()) {
      return window;
    }
    window = tree ? tree->parent : XCB_NONE;
  }
  return XCB_NONE;
}

// The older properties are in Latin-1, unless their program knows better.
std::string as_text(const std::string& bytes) {
  if (is_utf8(bytes)) {
    return bytes;
  }
  std::string text;
  for (const char byte : bytes) {
    const auto code = static_cast<unsigned char>(byte);
    if (code >= 0x80) {
      text += static_cast<char>(0xc0 | (code >> 6));
    }
    text += code >= 0x80 ? static_cast<char>(0x80 | (code & 0x3f)) : byte;
  }
  return text;
}

std::optional<Window> read_window(XConnection& connection, WindowId id) {
  xcb_connection_t* x = connection.get();
  const auto size = connection.reply(xcb_get_geometry_reply, xcb_get_geometry(x, id));
  const auto corner = connection.reply(xcb_translate_coordinates_reply,
                                       xcb_translate_coordinates(x, id, connection.root(), 0, 0));
  if (!size || !corner) {
    return std::nullopt;
  }
  Window window{.id = id, .frame = surface_of(connection, id), .owner = connection.owner_of(id)};
  window.area = {corner->dst_x, corner->dst_y, corner->dst_x + size->width,
                 corner->dst_y + size->height};
  const std::string title = to_utf8(connection.bytes(id, "_NET_WM_NAME"));
  window.title = abbreviate(title.empty() ? as_text(connection.bytes(id, "WM_NAME")) : title, 256);
  const std::vector<std::string> names = split(connection.bytes(id, "WM_CLASS"), '\0');
  window.program = names.empty() ? "" : abbreviate(as_text(names.back()), 64);
  const std::vector<std::uint32_t> parent = connection.numbers(id, "WM_TRANSIENT_FOR");
  window.parent = parent.empty() ? 0 : parent.front();
  window.is_modal = connection.lists(id, "_NET_WM_STATE", "_NET_WM_STATE_MODAL");
  window.is_shown = connection.is_shown(id);
  return window;
}

void tell_window_manager(XConnection& connection, WindowId window, const std::string& type,
                         std::array<std::uint32_t, 2> data) {
  xcb_client_message_event_t message{.response_type = XCB_CLIENT_MESSAGE,
                                     .format = 32,
                                     .window = window,
                                     .type = connection.atom(type)};
  std::ranges::copy(data, std::begin(message.data.data32));
  xcb_send_event(connection.get(), 0, connection.root(),
                 XCB_EVENT_MASK_SUBSTRUCTURE_REDIRECT | XCB_EVENT_MASK_SUBSTRUCTURE_NOTIFY,
                 reinterpret_cast<const char*>(&message));
  connection.sync();
}

}  // namespace

Scene read_scene(XConnection& connection) {
  Scene scene;
  if (const auto size = connection.reply(xcb_get_geometry_reply,
                                         xcb_get_geometry(connection.get(), connection.root()))) {
    scene.screen = {0, 0, size->width, size->height};
  }
  std::vector<WindowId> ids = connection.numbers(connection.root(), "_NET_CLIENT_LIST_STACKING");
  std::ranges::reverse(ids);
  scene.unread_windows = ids.size() - std::min(ids.size(), most_windows_read);
  ids.resize(ids.size() - scene.unread_windows);
  for (const WindowId id : ids) {
    if (std::optional<Window> window = read_window(connection, id)) {
      scene.windows.push_back(std::move(*window));
    }
  }
  std::ranges::stable_partition(scene.windows, &Window::is_shown);
  const Window* focused = window_of_surface(connection, scene, focused_surface(connection));
  scene.focus = focused != nullptr ? focused->id : 0;
  scene.is_keyboard_grabbed = is_keyboard_grabbed(connection);
  return scene;
}

WindowId surface_at(XConnection& connection, Point point) {
  const auto found =
      connection.reply(xcb_translate_coordinates_reply,
                       xcb_translate_coordinates(
                           connection.get(), connection.root(), connection.root(),
                           static_cast<std::int16_t>(point.x), static_cast<std::int16_t>(point.y)));
  return found ? found->child : XCB_NONE;
}

const Window* window_of_surface(XConnection& connection, const Scene& scene, WindowId surface) {
  if (surface == XCB_NONE) {
    return nullptr;
  }
  auto found = std::ranges::find(scene.windows, surface, &Window::frame);
  if (found == scene.windows.end()) {
    found = std::ranges::find(scene.windows, connection.owner_of(surface), &Window::owner);
  }
  return found == scene.windows.end() ? nullptr : &*found;
}

WindowId focused_surface(XConnection& connection) {
  const auto found =
      connection.reply(xcb_get_input_focus_reply, xcb_get_input_focus(connection.get()));
  if (!found || found->focus == XCB_NONE) {
    return XCB_NONE;
  }
  if (found->focus == XCB_INPUT_FOCUS_POINTER_ROOT || found->focus == connection.root()) {
    return surface_at(connection, pointer_position(connection));
  }
  return surface_of(connection, found->focus);
}

bool is_keyboard_grabbed(XConnection& connection) {
  // A grab for a hidden window always fails, and so disturbs nobody, but the answer says why.
  const auto answer = connection.reply(
      xcb_grab_keyboard_reply,
      xcb_grab_keyboard(connection.get(), 0, connection.hidden_window(), XCB_CURRENT_TIME,
                        XCB_GRAB_MODE_ASYNC, XCB_GRAB_MODE_ASYNC));
  if (answer && answer->status == XCB_GRAB_STATUS_SUCCESS) {
    xcb_ungrab_keyboard(connection.get(), XCB_CURRENT_TIME);
  }
  return answer && answer->status == XCB_GRAB_STATUS_ALREADY_GRABBED;
}

Point pointer_position(XConnection& connection) {
  const auto found = connection.reply(xcb_query_pointer_reply,
                                      xcb_query_pointer(connection.get(), connection.root()));
  return found ? Point{found->root_x, found->root_y} : Point{};
}

void ask_to_focus(XConnection& connection, WindowId window) {
  tell_window_manager(connection, window, "_NET_ACTIVE_WINDOW", {from_a_pager, XCB_CURRENT_TIME});
}

void ask_to_close(XConnection& connection, WindowId window) {
  tell_window_manager(connection, window, "_NET_CLOSE_WINDOW", {XCB_CURRENT_TIME, from_a_pager});
}

bool has_window_manager(XConnection& connection) {
  // What an earlier one has left on the root names a window that is gone.
  const auto own = connection.numbers(connection.root(), "_NET_SUPPORTING_WM_CHECK");
  return !own.empty() && connection.numbers(own.front(), "_NET_SUPPORTING_WM_CHECK") == own;
}

bool window_manager_answers(XConnection& connection) {
  if (!has_window_manager(connection)) {
    return false;
  }
  tell_window_manager(connection, connection.root(), "_NET_NUMBER_OF_DESKTOPS", {1, 0});
  const WindowId asking = connection.hidden_window();
  if (connection.numbers(asking, "_NET_FRAME_EXTENTS").empty()) {
    tell_window_manager(connection, asking, "_NET_REQUEST_FRAME_EXTENTS", {});
    const bool has_said_what_it_does =
        !connection.numbers(connection.root(), "_NET_SUPPORTED").empty();
    return has_said_what_it_does &&
           !connection.lists(connection.root(), "_NET_SUPPORTED", "_NET_REQUEST_FRAME_EXTENTS");
  }
  xcb_delete_property(connection.get(), asking, connection.atom("_NET_FRAME_EXTENTS"));
  return true;
}

}  // namespace provost::desktop
