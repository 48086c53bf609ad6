// What a mouse does, on a page or on a desktop. Points are pixels of a screenshot.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"

namespace provost {

enum class MouseButton : std::uint8_t { left, middle, right, back, forward };
constexpr auto names_of(MouseButton) {
  return names("left", "middle", "right", "back", "forward");
}

struct Point {
  int x = 0;
  int y = 0;

  static void describe(auto& self, auto& field) {
    field("x", self.x, required);
    field("y", self.y, required);
  }
};

struct Pointer {
  std::optional<Point> at;
  std::vector<Point> path;  // drag: where it goes from there
  MouseButton button = MouseButton::left;
  std::optional<std::uint32_t> clicks;  // default 1
  std::vector<std::string> modifiers;   // keys that are held meanwhile
  int dx = 0;                           // scroll
  int dy = 0;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("at", self.at);
    field("path", self.path);
    field("button", self.button);
    field("clicks", self.clicks);
    field("modifiers", self.modifiers);
    field("dx", self.dx);
    field("dy", self.dy);
  }
};

}  // namespace provost
