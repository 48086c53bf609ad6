#include "execution/channels/desktop/live_desktop.h"

#include <algorithm>
#include <cstdlib>

#include "base/encoding.h"
#include "base/error.h"
#include "execution/channels/desktop/png_file.h"

namespace provost::desktop {
namespace {

constexpr Duration time_for_gesture = std::chrono::seconds(30);

void turn_live_wheel(Hand& hand, int pixels, std::uint8_t back, std::uint8_t forth) {
  const int notches = pixels == 0 ? 0 : std::clamp(std::abs(pixels) / 100, 1, 20);
  for (int notch = 0; notch < notches; ++notch) {
    hand.click(pixels < 0 ? back : forth);
  }
}

void use_live_pointer(Display& display, const Gesture& gesture, const TimeAllowance& time) {
  const Pointer& pointer = gesture.pointer;
  Hand hand(display.connection());
  hand.move_to(pointer.at.value_or(Point()));
  if (!pointer.modifiers.empty()) {
    std::vector<KeySymbol> held(pointer.modifiers.size());
    std::ranges::transform(pointer.modifiers, held.begin(), symbol_of_modifier);
    Keyboard keyboard = display.keyboard();
    keyboard.prepare(held, [] {});
    for (const KeySymbol symbol : held) {
      keyboard.hold(hand, symbol);
    }
  }
  if (gesture.kind == GestureKind::click) {
    hand.click(number_of_button(pointer.button));
  } else if (gesture.kind == GestureKind::drag) {
    hand.hold_button(number_of_button(pointer.button));
    for (const Point point : pointer.path) {
      time.pause(Duration(10));
      hand.move_to(point);
    }
    time.pause(Duration(50));
  } else if (gesture.kind == GestureKind::scroll) {
    turn_live_wheel(hand, pointer.dy, 4, 5);
    turn_live_wheel(hand, pointer.dx, 6, 7);
  }
  hand.let_go();
}

void use_live_keyboard(Display& display, const Gesture& gesture, const TimeAllowance& time) {
  const bool is_chord = gesture.kind == GestureKind::press;
  const std::vector<KeySymbol> symbols =
      is_chord ? symbols_of_chord(gesture.text) : symbols_of_text(gesture.text);
  Keyboard keyboard = display.keyboard();
  if (keyboard.is_caps_locked()) {
    keyboard.toggle_caps_lock();
  }
  Hand hand(display.connection());
  for (std::size_t next = 0, prepared = 0; next < symbols.size(); ++next) {
    if (next == prepared) {
      prepared +=
          keyboard.prepare(std::span(symbols).subspan(next), [&] { time.pause(Duration(200)); });
    }
    keyboard.hold(hand, symbols[next]);
    if (!is_chord) {
      hand.let_go();
    }
  }
  hand.let_go();
}

}  // namespace

LiveView LiveDesktop::view(Display& display) {
  display.bring_up(TimeAllowance(time_for_gesture));
  const Picture picture = display.watch().picture();
  if (picture.whole() != last_.whole() || !difference(picture, last_, picture.whole()).empty()) {
    encoded_ = to_base64(png_of(picture));
    last_ = picture;
  }
  return {.picture = encoded_};
}

void perform_on_desktop(Display& display, const Gesture& gesture) {
  using enum GestureKind;
  const TimeAllowance time(time_for_gesture);
  display.bring_up(time);
  const GestureKind kind = gesture.kind;
  if (kind == type_text || kind == press) {
    use_live_keyboard(display, gesture, time);
  } else if (kind == move || kind == click || kind == drag || kind == scroll) {
    use_live_pointer(display, gesture, time);
  } else {
    throw Error("`" + std::string(name_of(kind)) + "` is for a browser");
  }
}

}  // namespace provost::desktop
