// One step on a desktop.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/fields.h"
#include "base/time.h"
#include "contract/pointer.h"

namespace provost {

enum class DesktopVerb : std::uint8_t {
  screenshot,
  windows,
  click,
  move,
  drag,
  scroll,
  type_text,
  press,
  focus,
  close,
  wait,
  resize,
  watch,      // lasts while a person sees it live
  take_over,  // and also sends input, while no step can
};
constexpr auto names_of(DesktopVerb) {
  return names("screenshot", "windows", "click", "move", "drag", "scroll", "type", "press", "focus",
               "close", "wait", "resize", "watch", "take_over");
}

struct DesktopAction {
  static constexpr std::string_view type = "desktop";
  DesktopVerb verb = DesktopVerb::screenshot;
  Pointer pointer;
  std::optional<std::string> text;  // type
  std::string key;                  // press, as in "Control+s"
  // An id, or a part of a title. Input is refused unless it would go to this window.
  std::string window;
  bool relative = false;  // points count from that window's corner
  // The `screen_id` of a screenshot. Input is refused if its place no longer looks as it did then.
  std::string seen;
  bool again = false;       // the same click as the last one is meant, though nothing has changed
  bool gone = false;        // wait: until the window is no longer there
  std::uint32_t width = 0;  // resize
  std::uint32_t height = 0;
  std::string reason;  // why no other channel would do
  bool screenshot = false;
  std::optional<Duration> settle;  // the longest wait for a still screen; 0: none

  bool only_looks() const;
  bool attaches_viewer() const {
    return verb == DesktopVerb::watch || verb == DesktopVerb::take_over;
  }
  void validate() const;
  static void describe(auto& self, auto& field) {
    field("verb", self.verb, required);
    Pointer::describe(self.pointer, field);
    field("text", self.text);
    field("key", self.key);
    field("window", self.window);
    field("relative", self.relative);
    field("seen", self.seen);
    field("again", self.again);
    field("gone", self.gone);
    field("width", self.width);
    field("height", self.height);
    field("reason", self.reason);
    field("screenshot", self.screenshot);
    field("settle_ms", self.settle);
  }
};

}  // namespace provost
