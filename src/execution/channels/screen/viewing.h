// What a person who watches a screen, or has taken it over, says to its driver and gets back. Each
// is one JSON message. Input comes as whole gestures, so nothing stays pressed when they leave.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "contract/pointer.h"
#include "contract/screen_report.h"

namespace provost {

enum class GestureKind : std::uint8_t {
  look,  // asks for a LiveView, and is the only one that a watcher may send
  move,
  click,
  drag,
  scroll,
  type_text,
  press,
  // Of a browser.
  navigate,
  back,
  forward,
  reload,
  switch_tab,
  dialog,
};
constexpr auto names_of(GestureKind) {
  return names("look", "move", "click", "drag", "scroll", "type", "press", "navigate", "back",
               "forward", "reload", "switch_tab", "dialog");
}

struct Gesture {
  GestureKind kind = GestureKind::look;
  Pointer pointer;   // `clicks` says which click of a series this is
  std::string text;  // what to type, the chord, the address, the tab or a prompt's answer
  bool accept = false;

  static void describe(auto& self, auto& field) {
    field("verb", self.kind, required);
    Pointer::describe(self.pointer, field);
    field("text", self.text);
    field("accept", self.accept);
  }
};

struct LiveView {
  std::string picture;  // a JPEG or PNG in base64; empty if it is as it was, or cannot be had now
  std::vector<PageTab> tabs;
  std::string tab;
  std::optional<PageDialog> dialog;
  bool is_taken_over = false;  // by anybody

  static void describe(auto& self, auto& field) {
    field("picture", self.picture);
    field("tabs", self.tabs);
    field("tab", self.tab);
    field("dialog", self.dialog);
    field("taken_over", self.is_taken_over);
  }
};

}  // namespace provost
