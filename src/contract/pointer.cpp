#include "contract/pointer.h"

#include <algorithm>

#include "contract/validation.h"

namespace provost {

void Pointer::validate() const {
  constexpr int farthest = 16'384;
  constexpr int longest_scroll = 1'000'000;
  const auto is_outside = [](const Point& point) {
    return std::min(point.x, point.y) < 0 || std::max(point.x, point.y) > farthest;
  };
  if ((at && is_outside(*at)) || std::ranges::any_of(path, is_outside)) {
    refuse_input("`x` and `y` must be from 0 to " + std::to_string(farthest));
  }
  validate_count(path.size(), 256, "points of a path");
  if (clicks && (*clicks < 1 || *clicks > 3)) {
    refuse_input("`clicks` must be 1, 2 or 3");
  }
  validate_count(modifiers.size(), 4, "modifiers");
  if (std::min(dx, dy) < -longest_scroll || std::max(dx, dy) > longest_scroll) {
    refuse_input("`dx` and `dy` must be within " + std::to_string(longest_scroll) + " of 0");
  }
}

}  // namespace provost
