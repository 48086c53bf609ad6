// The reasons not to send a step's input. Each judges what the desktop is like just now.
#pragma once

#include <optional>
#include <string>

#include "contract/desktop_action.h"
#include "execution/channels/desktop/recollection.h"

namespace provost::desktop {

struct Refusal {
  std::string word;
  std::string why;
};
using Objection = std::optional<Refusal>;

class InputGuards {
 public:
  InputGuards(const DesktopAction& action, const Recollection& recollection, const Sight& now);

  // Whether the display, the step's `window` and its `seen` are there. The others presume so.
  Objection about_names() const;
  // The step's `window`, or null.
  const Window* named() const { return named_; }

  // The step's points on the screen; `pointer` for one that has none.
  std::vector<Point> points(Point pointer) const;
  Objection about_points(const std::vector<Point>& points) const;
  // `hit` is the window at the first point.
  Objection about_place(const std::vector<Point>& points, const Window* hit) const;
  Objection about_repeating(Point point, const Window* hit) const;
  Objection about_keys() const;
  Objection about_window() const;

 private:
  Objection about_modals(const Window* window) const;
  Objection about_seen_window(const Window* window, const Area& place) const;
  Objection about_known_place(Point point) const;

  const DesktopAction& action_;
  const Recollection& recollection_;
  const Sight& now_;
  std::vector<const Window*> matches_;
  const Window* named_ = nullptr;
  const Sight* seen_ = nullptr;
};

std::string point_text(Point point);

}  // namespace provost::desktop
