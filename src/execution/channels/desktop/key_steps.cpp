// The verbs of a Step that use the keyboard.

#include <algorithm>

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "execution/channels/desktop/step.h"
#include "execution/channels/desktop/windows.h"

namespace provost::desktop {
namespace {

// Return and Tab, after which a program may open or close a window.
bool is_command_key(KeySymbol symbol) {
  return (symbol & 0xffffff00) == 0xff00;
}

// Enter and the space bar.
bool activates(KeySymbol symbol) {
  return symbol == 0xff0d || symbol == 0xff8d || symbol == ' ';
}

}  // namespace

Objection Step::use_keys() {
  Scene scene = display_.scene();
  if (Objection objection = await_program(scene.focus)) {
    return objection;
  }
  // A window that has just opened gets the focus a moment later.
  time_.wait_for(time_.after(settle_ / 3), [&] {
    scene = display_.scene();
    const std::vector<const Window*> named = scene.matching(action_.window);
    return action_.window.empty() || named.size() != 1 || named.front()->id == scene.focus ||
           recollection_.known.find(named.front()->id) != nullptr;
  });
  if (const Window* focused = scene.find(scene.focus)) {
    display_.watch().wait_for_rest({.place = focused->area, .until = time_.after(settle_ / 6)},
                                   time_);
  }

  const Sight before = display_.sight();
  const InputGuards guards(action_, recollection_, before);
  if (Objection objection = guards.about_names()) {
    return objection;
  }
  if (Objection objection = guards.about_keys()) {
    return objection;
  }
  const WindowId window = before.scene.focus;
  const std::string name = name_of_window(before.scene.find(window));
  announce();
  if (action_.verb == DesktopVerb::press) {
    press(window);
    result_.account = "pressed " + printable(action_.key) + " in " + name;
  } else {
    type(window);
    result_.account += " into " + name;
  }
  // GTK shows a button as pressed for a quarter of a second before it acts on it.
  const bool may_activate = action_.text ? action_.text->ends_with('\n')
                                         : activates(symbols_of_chord(action_.key).back());
  if (may_activate) {
    time_.pause(std::min(settle_ / 3, Duration(200)));
  }
  await_effect(before, window);
  if (result_.changed) {
    recollection_.forget_doubts();
  }
  return std::nullopt;
}

void Step::let_program_catch_up(WindowId window, const Picture* before_keys) {
  ScreenWatch& watch = display_.watch();
  if (watch.can_ask_program(window)) {
    if (!watch.wait_for_program(window, time_.last_wait_end(), time_)) {
      throw Error("the program stopped responding, so not all keys were sent");
    }
    return;
  }
  // All that can be known of this one is what it draws.
  const Instant until = time_.after(std::max<Duration>(settle_, std::chrono::seconds(3)));
  if (before_keys != nullptr) {
    time_.wait_for(until,
                   [&] { return looks_different(*before_keys, watch.picture(), everywhere); });
  }
  watch.wait_for_rest({.from = instant(), .until = until}, time_);
}

void Step::press(WindowId window) {
  const std::vector<KeySymbol> symbols = symbols_of_chord(action_.key);
  Keyboard keyboard = display_.keyboard();
  keyboard.prepare(symbols, [&] { let_program_catch_up(window, nullptr); });
  Hand hand(display_.connection());
  for (const KeySymbol symbol : symbols) {
    keyboard.hold(hand, symbol);
  }
  hand.let_go();
}

void Step::type(WindowId window) {
  XConnection& connection = display_.connection();
  const std::vector<KeySymbol> symbols = symbols_of_text(*action_.text);
  const WindowId surface = focused_surface(connection);
  const bool was_grabbed = is_keyboard_grabbed(connection);
  const auto reason_to_stop = [&]() -> std::string {
    if (focused_surface(connection) != surface || is_keyboard_grabbed(connection) != was_grabbed) {
      return "the focus moved";
    }
    return time_.is_spent() || time_.caller_has_left() ? "the time ran out" : "";
  };

  Keyboard keyboard = display_.keyboard();
  const bool was_caps_locked = keyboard.is_caps_locked();
  if (was_caps_locked) {
    keyboard.toggle_caps_lock();
  }
  std::size_t typed = 0;
  std::size_t prepared = 0;
  Picture before_keys;
  for (; typed < symbols.size(); ++typed) {
    if (typed == prepared) {
      prepared += keyboard.prepare(std::span(symbols).subspan(typed), [&] {
        let_program_catch_up(window, typed > 0 ? &before_keys : nullptr);
      });
      before_keys = display_.watch().picture();
    }
    // A last Enter submits, and a program that is still checking its field would drop it.
    if (typed > 0 && typed + 1 == symbols.size() && is_command_key(symbols[typed])) {
      const Instant until = time_.after(settle_ / 3);
      display_.watch().wait_for_program(window, until, time_);
      display_.watch().wait_for_rest({.from = instant(), .until = until}, time_);
    }
    if (const std::string reason = reason_to_stop(); !reason.empty()) {
      result_.problem = fmt::format("{}, so the last {} of the text were not typed", reason,
                                    count_of(symbols.size() - typed, "character"));
      break;
    }
    Hand hand(connection);
    keyboard.hold(hand, symbols[typed]);
    hand.let_go();
    // So that few keys are under way if the focus moves.
    if (is_command_key(symbols[typed]) || typed % 32 == 31) {
      display_.watch().wait_for_program(window, time_.after(settle_), time_);
    }
  }
  if (was_caps_locked) {
    keyboard.toggle_caps_lock();
  }
  result_.account = "typed " + count_of(typed, "character");
}

}  // namespace provost::desktop
