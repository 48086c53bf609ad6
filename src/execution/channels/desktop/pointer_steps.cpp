// The verbs of a Step that use the pointer.

#include <algorithm>
#include <array>
#include <cstdlib>

#include <fmt/format.h>

#include "execution/channels/desktop/step.h"
#include "execution/channels/desktop/windows.h"

namespace provost::desktop {
namespace {

constexpr int pixels_per_notch = 100;

Area around(Point point) {
  return {point.x - 48, point.y - 24, point.x + 48, point.y + 24};
}

Area area_of_window(const Scene& scene, WindowId id, Point point) {
  const Window* window = scene.find(id);
  return window != nullptr && window->area.contains(point) ? window->area : everywhere;
}

int notches_for(int pixels) {
  return pixels == 0 ? 0
                     : std::max(1, (std::abs(pixels) + (pixels_per_notch / 2)) / pixels_per_notch);
}

}  // namespace

Objection Step::take_aim(Aim& aim) {
  XConnection& connection = display_.connection();
  Point first;
  // Once to learn what to wait for, and again to judge what has come of that.
  for (const bool has_waited : {false, true}) {
    const Sight sight = display_.sight();
    const InputGuards guards(action_, recollection_, sight);
    if (Objection objection = guards.about_names()) {
      return objection;
    }
    aim.points = guards.points(pointer_position(connection));
    if (Objection objection = guards.about_points(aim.points)) {
      return objection;
    }
    const Point point = aim.points.front();
    aim.surface = surface_at(connection, point);
    const Window* hit = window_of_surface(connection, sight.scene, aim.surface);
    aim.window = hit != nullptr ? hit->id : 0;
    aim.where = point_text(point) + " in " + name_of_window(hit);
    Refusal moving{"moving", "the screen keeps changing at " + point_text(point) +
                                 ". Try later, or set `settle_ms` to 0 to act regardless"};
    if (has_waited) {
      if (point.x != first.x || point.y != first.y) {
        return moving;
      }
      const Objection objection = guards.about_place(aim.points, hit);
      return objection ? objection : guards.about_repeating(point, hit);
    }
    first = point;
    if (settle_ == Duration(0) || action_.verb == DesktopVerb::move) {
      continue;
    }
    if (Objection objection = await_program(aim.window)) {
      return objection;
    }
    const ScreenWatch::Rest rest =
        display_.watch().wait_for_rest({.place = around(point),
                                        .around = area_of_window(sight.scene, aim.window, point),
                                        .until = time_.after(settle_),
                                        .window = aim.window},
                                       time_);
    if (!rest.is_still) {
      return moving;
    }
    aim.is_window_restless = rest.is_busy_around;
  }
  return std::nullopt;
}

void Step::hold_modifiers(Hand& hand) {
  if (action_.pointer.modifiers.empty()) {
    return;
  }
  std::vector<KeySymbol> symbols;
  for (const std::string& name : action_.pointer.modifiers) {
    symbols.push_back(symbol_of_modifier(name));
  }
  Keyboard keyboard = display_.keyboard();
  keyboard.prepare(symbols, [] {});
  for (const KeySymbol symbol : symbols) {
    keyboard.hold(hand, symbol);
  }
}

Objection Step::use_pointer() {
  Aim aim;
  if (Objection objection = take_aim(aim)) {
    return objection;
  }
  const Point point = aim.points.front();
  Sight before = display_.sight();
  announce();
  Hand hand(display_.connection());
  if (action_.verb == DesktopVerb::move) {
    hold_modifiers(hand);
    hand.move_to(point);
    hand.let_go();
    await_effect(before, aim.window, [](const Sight&) { return true; });
    result_.account = "moved to " + aim.where;
    return std::nullopt;
  }

  // What lights up under the pointer is no effect of its buttons.
  hand.move_to(point);
  const Instant until = time_.after(settle_ / 3);
  display_.watch().wait_for_program(aim.window, until, time_);
  display_.watch().wait_for_rest(
      {.place = around(point), .quiet = Duration(75), .from = instant(), .until = until}, time_);
  before = display_.sight();
  if (surface_at(display_.connection(), point) != aim.surface) {
    result_.problem = "the pointer was moved to " + aim.where +
                      ", but something else came there, so no button was pressed";
    result_.sight = before;
    return std::nullopt;
  }
  // What passed for an earlier click's effect may have been the pointer's absence.
  const InputGuards guards(action_, recollection_, before);
  if (Objection objection = guards.about_repeating(point, before.scene.find(aim.window))) {
    return objection;
  }
  if (action_.verb == DesktopVerb::click) {
    click(aim, before);
    return std::nullopt;
  }
  if (action_.verb == DesktopVerb::drag) {
    drag(aim);
  } else {
    scroll(aim);
  }
  await_effect(before, aim.window);
  if (result_.changed) {
    recollection_.forget_doubts();
  }
  return std::nullopt;
}

void Step::click(const Aim& aim, const Sight& before) {
  const Point point = aim.points.front();
  Click sent{
      .point = point, .button = action_.pointer.button, .window = aim.window, .before = before};
  sent.telling =
      aim.is_window_restless ? around(point) : area_of_window(before.scene, aim.window, point);
  recollection_.doubt(sent);

  const std::uint32_t clicks = action_.pointer.clicks.value_or(1);
  Hand hand(display_.connection());
  hold_modifiers(hand);
  for (std::uint32_t count = 0; count < clicks; ++count) {
    hand.click(number_of_button(sent.button));
  }
  hand.let_go();
  await_effect(before, aim.window, [&](const Sight& sight) { return sent.shows_in(sight); });

  // A window also looks different for having come to the front.
  const Scene& after = result_.sight.scene;
  const bool is_certain = sent.has_opened_or_changed_windows(after) ||
                          (after.focus == before.scene.focus && sent.shows_in(result_.sight));
  const bool has_caught_up =
      display_.watch().wait_for_program(aim.window, time_.after(settle_ / 3), time_);
  sent.is_cut_off = time_.caller_has_left();
  if (is_certain && has_caught_up && !sent.is_cut_off) {
    recollection_.forget_doubts();
  } else {
    recollection_.doubt(sent);
  }
  result_.account = fmt::format(
      "{}clicked {}at {}", std::array{"", "double-", "triple-"}.at(clicks - 1),
      sent.button == MouseButton::left ? "" : fmt::format("the {} button ", name_of(sent.button)),
      aim.where);
}

void Step::drag(const Aim& aim) {
  Hand hand(display_.connection());
  hold_modifiers(hand);
  hand.hold_button(number_of_button(action_.pointer.button));
  // Programs begin a drag only after some motion, and need time to find where it would drop.
  time_.pause(Duration(50));
  const int most_moves = aim.points.size() > 16 ? 2 : 12;
  for (std::size_t index = 1; index < aim.points.size(); ++index) {
    const Point from = aim.points[index - 1];
    const int across = aim.points[index].x - from.x;
    const int down = aim.points[index].y - from.y;
    const int moves = std::clamp(std::max(std::abs(across), std::abs(down)) / 4, 1, most_moves);
    for (int move = 1; move <= moves; ++move) {
      if (time_.is_spent()) {
        result_.problem = "the time ran out, so the drag ended short of its last point";
        return;
      }
      hand.move_to({from.x + (across * move / moves), from.y + (down * move / moves)});
      time_.pause(Duration(10));
    }
  }
  time_.pause(Duration(50));
  display_.watch().wait_for_program(aim.window, time_.after(settle_ / 3), time_);
  hand.let_go();
  result_.account = "dragged from " + aim.where + " to " + point_text(aim.points.back());
}

void Step::scroll(const Aim& aim) {
  const Pointer& pointer = action_.pointer;
  Hand hand(display_.connection());
  hold_modifiers(hand);
  const auto turn = [&](int pixels, std::uint8_t back, std::uint8_t forth) {
    for (int notch = 0; notch < notches_for(pixels); ++notch) {
      if (time_.is_spent()) {
        result_.problem = "the time ran out before the wheel had turned so far";
        return;
      }
      hand.click(pixels < 0 ? back : forth);
      // Some programs drop the notches that come in the same millisecond.
      time_.pause(Duration(2));
    }
  };
  turn(pointer.dy, 4, 5);
  turn(pointer.dx, 6, 7);
  hand.let_go();
  result_.account = "scrolled at " + aim.where;
}

}  // namespace provost::desktop
