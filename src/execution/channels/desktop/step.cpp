#include "execution/channels/desktop/step.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "execution/channels/desktop/windows.h"

namespace provost::desktop {
namespace {

constexpr Duration usual_settle = std::chrono::seconds(3);

bool has_changed(const Sight& before, const Sight& after) {
  return before.scene != after.scene || looks_different(before.picture, after.picture, everywhere);
}

}  // namespace

Step::Step(const DesktopAction& action, Display& display, Recollection& recollection,
           ScreenClient& client, const TimeAllowance& time)
    : action_(action),
      display_(display),
      recollection_(recollection),
      client_(client),
      time_(time),
      settle_(action.settle.value_or(usual_settle)) {}

StepResult Step::run() {
  if (const Objection objection = perform()) {
    result_.refused = objection->word;
    result_.problem = "refused (" + objection->word + "): " + objection->why;
    result_.sight = display_.sight();
  }
  return std::move(result_);
}

Objection Step::perform() {
  switch (action_.verb) {
    case DesktopVerb::screenshot:
    case DesktopVerb::windows:
      look();
      break;
    case DesktopVerb::wait:
      if (action_.window.empty()) {
        wait_for_stillness();
      } else {
        wait_for_window();
      }
      break;
    case DesktopVerb::resize:
      resize();
      break;
    case DesktopVerb::click:
    case DesktopVerb::move:
    case DesktopVerb::drag:
    case DesktopVerb::scroll:
      return use_pointer();
    case DesktopVerb::type_text:
    case DesktopVerb::press:
      return use_keys();
    case DesktopVerb::focus:
      return focus();
    case DesktopVerb::close:
      return close();
    case DesktopVerb::watch:
    case DesktopVerb::take_over:
      throw Error("`" + std::string(name_of(action_.verb)) + "` is no step among others");
  }
  return std::nullopt;
}

void Step::announce() {
  if (time_.caller_has_left() || time_.is_spent()) {
    throw Error("the step was cancelled or ran out of time before any input was sent");
  }
  client_.send(ScreenFrame::acting, {});
}

Objection Step::await_program(WindowId window) {
  if (settle_ == Duration(0) ||
      display_.watch().wait_for_program(window, time_.after(settle_), time_)) {
    return std::nullopt;
  }
  return Refusal{"busy", name_of_window(display_.scene().find(window)) +
                             " does not respond. Try later, or with a longer `settle_ms`"};
}

void Step::await_effect(const Sight& before, WindowId window,
                        const std::function<bool(const Sight&)>& has_shown) {
  ScreenWatch& watch = display_.watch();
  const Instant until = time_.after(settle_);
  const Instant hope_ends = time_.after(settle_ / 3);
  const bool has_caught_up = watch.wait_for_program(window, until, time_);
  const Instant from = instant();
  while (true) {
    const bool is_still =
        watch.wait_for_rest({.from = from, .until = until, .window = window}, time_).is_still;
    result_.sight = display_.sight();
    result_.settled = has_caught_up && is_still;
    result_.changed = has_changed(before, result_.sight);
    // What began to show just now has not been waited for.
    const bool has_ended = !is_still || watch.is_still();
    const bool has_effect = has_shown ? has_shown(result_.sight) : result_.changed;
    if (has_ended && (has_effect || instant() >= hope_ends)) {
      return;
    }
    if (instant() >= until) {
      result_.settled = result_.settled && has_ended;
      return;
    }
    time_.pause(Duration(25));
  }
}

void Step::look() {
  result_.settled = display_.watch().wait_for_rest({.until = time_.after(settle_)}, time_).is_still;
  note_sight();
}

void Step::note_sight() {
  result_.sight = display_.sight();
  const Sight* last = recollection_.last();
  result_.changed = last != nullptr && has_changed(*last, result_.sight);
}

void Step::wait_for_stillness() {
  ScreenWatch& watch = display_.watch();
  const Instant until = action_.settle ? time_.after(settle_) : time_.last_wait_end();
  result_.settled = watch.wait_for_program(display_.scene().focus, until, time_) &&
                    watch.wait_for_rest({.from = instant(), .until = until}, time_).is_still;
  note_sight();
  if (result_.settled) {
    result_.account = "the screen is still";
  } else {
    result_.problem = "the screen did not come to rest in time";
  }
}

void Step::wait_for_window() {
  Scene scene;
  const bool has_happened = time_.wait_for(time_.last_wait_end(), [&] {
    time_.pause(Duration(15));
    scene = display_.scene();
    const std::vector<const Window*> found = scene.matching(action_.window);
    return action_.gone ? found.empty() : std::ranges::any_of(found, &Window::is_shown);
  });
  const std::string name = in_backticks(action_.window);
  if (!has_happened) {
    result_.problem =
        (action_.gone ? "a window still matches " : "no window came that matches ") + name;
  } else if (action_.gone) {
    result_.account = "no window matches " + name;
  } else {
    const Window* found = scene.matching(action_.window).front();
    result_.account = "found " + name_of_window(found);
    // It is listed before it has drawn itself.
    const Instant until = time_.after(settle_);
    display_.watch().wait_for_program(found->id, until, time_);
    display_.watch().wait_for_rest({.place = found->area, .from = instant(), .until = until},
                                   time_);
  }
  look();
}

Objection Step::focus() {
  const Sight before = display_.sight();
  const InputGuards guards(action_, recollection_, before);
  if (Objection objection = guards.about_names()) {
    return objection;
  }
  if (Objection objection = guards.about_window()) {
    return objection;
  }
  const Window& window = *guards.named();
  announce();
  ask_to_focus(display_.connection(), window.id);
  time_.wait_for(time_.after(std::max(settle_, usual_settle)),
                 [&] { return display_.scene().focus == window.id; });
  await_effect(before, window.id, [](const Sight&) { return true; });
  if (result_.sight.scene.focus == window.id) {
    result_.account = "focused " + name_of_window(&window);
  } else {
    result_.problem = name_of_window(&window) + " did not take the focus";
  }
  return std::nullopt;
}

Objection Step::close() {
  const Sight before = display_.sight();
  const InputGuards guards(action_, recollection_, before);
  if (Objection objection = guards.about_names()) {
    return objection;
  }
  if (Objection objection = guards.about_window()) {
    return objection;
  }
  const Window& window = *guards.named();
  announce();
  ask_to_close(display_.connection(), window.id);
  time_.wait_for(time_.after(std::max(settle_, usual_settle)), [&] {
    const Scene scene = display_.scene();
    return scene.find(window.id) == nullptr || scene.windows.size() > before.scene.windows.size();
  });
  await_effect(before, 0, [](const Sight&) { return true; });
  if (result_.sight.scene.find(window.id) == nullptr) {
    result_.account = "closed " + name_of_window(&window);
  } else {
    result_.problem = name_of_window(&window) + " was asked to close, and is still open";
  }
  return std::nullopt;
}

void Step::resize() {
  const Sight before = display_.sight();
  announce();
  display_.resize(static_cast<int>(action_.width), static_cast<int>(action_.height));
  await_effect(before, 0, [](const Sight&) { return true; });
  result_.account = "resized the screen";
}

}  // namespace provost::desktop
