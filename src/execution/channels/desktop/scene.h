// The windows of a desktop at one moment, and who would get its input.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "execution/channels/desktop/picture.h"
#include "execution/channels/desktop/time_allowance.h"

namespace provost::desktop {

using WindowId = std::uint32_t;  // 0 is none

struct Window {
  WindowId id = 0;
  WindowId frame = 0;       // what the window manager has put it in
  WindowId parent = 0;      // of a dialog
  std::uint32_t owner = 0;  // the same for all windows of one program
  std::string title;
  std::string program;
  Area area;  // without the frame
  bool is_modal = false;
  bool is_shown = true;

  bool operator==(const Window&) const = default;
};

struct Scene {
  int generation = 0;  // of the display
  Area screen;
  std::vector<Window> windows;  // topmost first
  std::size_t unread_windows = 0;
  WindowId focus = 0;
  bool is_keyboard_grabbed = false;  // as by a menu, whatever has the focus

  const Window* find(WindowId id) const;
  // By the windows' own areas, so not for a point of a frame or a menu.
  const Window* topmost_at(Point point) const;
  // An id, or else a part of a title in any case. No title is taken for an id.
  std::vector<const Window*> matching(std::string_view name) const;
  // The modal dialog that keeps input from this window.
  const Window* blocker_of(const Window& window) const;

  bool operator==(const Scene&) const = default;
};

struct Sight {
  Picture picture;
  Scene scene;
  Instant taken_at = instant();
};

std::string id_text(WindowId id);
std::string size_text(const Area& area);
// As in `window 0x400003 "Notes"`. Whatever the title has, this is one line, and its quotes pair.
std::string name_of_window(const Window* window);

inline constexpr std::string_view restart_in_words =
    "the display ended with all its programs, and was started again";

std::vector<std::string> changes_between(const Scene& before, const Scene& after);

}  // namespace provost::desktop
