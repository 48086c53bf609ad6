#include "execution/channels/desktop/input_guards.h"

#include <fmt/format.h>

#include "base/text.h"

namespace provost::desktop {
namespace {

// Rows of a list can differ only in a label that is far from their buttons, so it is as wide as
// the window.
Area row_through(Point point, const Window* window, const Area& screen) {
  constexpr int half_height = 24;
  const Area across = window != nullptr && window->area.contains(point) ? window->area : screen;
  return across.within({across.left, point.y - half_height, across.right, point.y + half_height});
}

WindowId id_or_none(const Window* window) {
  return window != nullptr ? window->id : 0;
}

}  // namespace

std::string point_text(Point point) {
  return fmt::format("{},{}", point.x, point.y);
}

InputGuards::InputGuards(const DesktopAction& action, const Recollection& recollection,
                         const Sight& now)
    : action_(action),
      recollection_(recollection),
      now_(now),
      seen_(recollection.find(action.seen)) {
  if (!action.window.empty()) {
    matches_ = now.scene.matching(action.window);
    named_ = matches_.size() == 1 ? matches_.front() : nullptr;
  }
}

Objection InputGuards::about_names() const {
  if (recollection_.known.generation != now_.scene.generation) {
    return Refusal{"restarted",
                   "the display has ended and was started again, so its programs are "
                   "gone. Take a screenshot"};
  }
  if (!action_.seen.empty() &&
      (seen_ == nullptr || seen_->scene.generation != now_.scene.generation)) {
    return Refusal{"stale", "screen " + in_backticks(action_.seen) +
                                " is not among this desktop's last ones. Take a screenshot"};
  }
  if (matches_.size() > 1) {
    return Refusal{"ambiguous",
                   fmt::format("{} windows match {}, such as {} and {}. Give an id",
                               matches_.size(), in_backticks(action_.window),
                               name_of_window(matches_[0]), name_of_window(matches_[1]))};
  }
  if (!action_.window.empty() && named_ == nullptr) {
    return Refusal{"not_found", "no window matches " + in_backticks(action_.window)};
  }
  return std::nullopt;
}

std::vector<Point> InputGuards::points(Point pointer) const {
  std::vector<Point> all{action_.pointer.at.value_or(pointer)};
  all.insert(all.end(), action_.pointer.path.begin(), action_.pointer.path.end());
  if (action_.relative) {
    for (Point& point : all) {
      point = {point.x + named_->area.left, point.y + named_->area.top};
    }
  }
  return all;
}

Objection InputGuards::about_points(const std::vector<Point>& points) const {
  const Area& screen = now_.scene.screen;
  const Area& earlier = seen_ != nullptr ? seen_->scene.screen : recollection_.known.screen;
  if (earlier != screen && (seen_ != nullptr || !action_.relative)) {
    return Refusal{"resized", "the screen was " + size_text(earlier) + " and is now " +
                                  size_text(screen) + ". Take a screenshot"};
  }
  for (const Point point : points) {
    if (!screen.contains(point)) {
      return Refusal{"outside",
                     point_text(point) + " is not on the screen, which is " + size_text(screen)};
    }
  }
  return std::nullopt;
}

Objection InputGuards::about_modals(const Window* window) const {
  if (const Window* dialog = window != nullptr ? now_.scene.blocker_of(*window) : nullptr) {
    return Refusal{"modal", name_of_window(window) + " is blocked by " + name_of_window(dialog)};
  }
  return std::nullopt;
}

Objection InputGuards::about_seen_window(const Window* window, const Area& place) const {
  const Window* then = seen_->scene.find(id_or_none(window));
  const bool is_other = window != nullptr && (then == nullptr || *then != *window);
  if (is_other || looks_different(seen_->picture, now_.picture, place)) {
    return Refusal{"stale", "that place no longer looks as it did on screen " + action_.seen +
                                ". Take a screenshot"};
  }
  return std::nullopt;
}

Objection InputGuards::about_known_place(Point point) const {
  const Window* was = recollection_.known.topmost_at(point);
  const Window* is = now_.scene.topmost_at(point);
  if (was == nullptr || (is != nullptr && is->id == was->id && is->area == was->area)) {
    return std::nullopt;
  }
  return Refusal{"stale", fmt::format("{} was at {} after the last step, and has since moved, gone "
                                      "or been covered. Take a screenshot",
                                      name_of_window(was), point_text(point))};
}

Objection InputGuards::about_place(const std::vector<Point>& points, const Window* hit) const {
  const Point start = points.front();
  if (action_.verb != DesktopVerb::move) {
    if (Objection objection = about_modals(named_ != nullptr ? named_ : hit)) {
      return objection;
    }
  }
  if (named_ != nullptr && named_ != hit) {
    const bool is_covered = named_->is_shown && named_->area.contains(start);
    return Refusal{is_covered ? "covered" : "outside",
                   fmt::format("{} is at {}, and not {}", name_of_window(hit), point_text(start),
                               name_of_window(named_))};
  }
  if (seen_ == nullptr) {
    // A menu is no window. Once it has closed, a click for it would meet what lay beneath.
    if (recollection_.known.is_keyboard_grabbed != now_.scene.is_keyboard_grabbed) {
      return Refusal{"stale", "a menu has opened or closed since the last step. Take a screenshot"};
    }
    return named_ == nullptr ? about_known_place(start) : std::nullopt;
  }
  if (Objection objection = about_seen_window(hit, row_through(start, hit, now_.scene.screen))) {
    return objection;
  }
  const Point end = points.back();
  const Window* goal = now_.scene.topmost_at(end);
  return points.size() == 1 ? std::nullopt
                            : about_seen_window(goal, row_through(end, goal, now_.scene.screen));
}

Objection InputGuards::about_repeating(Point point, const Window* hit) const {
  const Click* earlier = recollection_.doubt_about(point, action_.pointer.button, id_or_none(hit));
  if (action_.verb != DesktopVerb::click || action_.again || earlier == nullptr) {
    return std::nullopt;
  }
  // A screenshot from before that click differs too, and shows nothing of it.
  if (seen_ != nullptr && seen_->taken_at > earlier->before.taken_at && earlier->shows_in(*seen_) &&
      earlier->shows_in(now_)) {
    return std::nullopt;
  }
  return Refusal{
      "repeat",
      fmt::format("a click at {} was sent, and {}, so it may yet have worked. Check "
                  "that; set `again` if a second one is meant",
                  point_text(earlier->point),
                  earlier->is_cut_off ? "its step was cut off" : "no effect of it was seen")};
}

Objection InputGuards::about_keys() const {
  const Scene& scene = now_.scene;
  const Scene& earlier = seen_ != nullptr ? seen_->scene : recollection_.known;
  const Window* focused = scene.find(scene.focus);
  if (Objection objection = about_modals(named_ != nullptr ? named_ : focused)) {
    return objection;
  }
  if (named_ != nullptr && named_ != focused) {
    return Refusal{"focus", fmt::format("{} has the focus, and not {}. Use the verb `focus`",
                                        name_of_window(focused), name_of_window(named_))};
  }
  if (named_ == nullptr && earlier.focus != scene.focus) {
    return Refusal{
        "focus", fmt::format("the focus has gone from {} to {}. Take a screenshot, or "
                             "name the `window`",
                             name_of_window(earlier.find(earlier.focus)), name_of_window(focused))};
  }
  if (earlier.is_keyboard_grabbed != scene.is_keyboard_grabbed) {
    return Refusal{"focus",
                   fmt::format("a menu or a program has {} the keyboard. Take a screenshot",
                               scene.is_keyboard_grabbed ? "taken" : "given up")};
  }
  if (action_.verb == DesktopVerb::type_text && focused == nullptr && !scene.is_keyboard_grabbed) {
    return Refusal{"focus", "no window has the focus. Click on one, or use the verb `focus`"};
  }
  if (seen_ == nullptr) {
    return std::nullopt;
  }
  return about_seen_window(focused, focused != nullptr ? focused->area : scene.screen);
}

Objection InputGuards::about_window() const {
  if (Objection objection = about_modals(named_)) {
    return objection;
  }
  return seen_ != nullptr ? about_seen_window(named_, named_->area) : std::nullopt;
}

}  // namespace provost::desktop
