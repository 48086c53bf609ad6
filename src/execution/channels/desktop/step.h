// One action on a desktop: wait for its place, ask the guards, send the input, wait for its effect.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "contract/desktop_action.h"
#include "execution/channels/desktop/display.h"
#include "execution/channels/desktop/input_guards.h"
#include "execution/channels/screen/driver.h"

namespace provost::desktop {

struct StepResult {
  std::string account;  // of what was done
  std::string problem;  // why it is not done
  std::optional<std::string> refused;
  bool changed = false;
  bool settled = true;
  Sight sight;  // at its end
};

class Step {
 public:
  Step(const DesktopAction& action, Display& display, Recollection& recollection,
       ScreenClient& client, const TimeAllowance& time);

  StepResult run();

 private:
  // step.cpp
  Objection perform();
  void look();
  void note_sight();
  void wait_for_stillness();
  void wait_for_window();
  Objection focus();
  Objection close();
  void resize();
  // From here on there may be an effect.
  void announce();
  // For the effect to show and the screen to be still, and notes the sight and what has changed.
  void await_effect(const Sight& before, WindowId window,
                    const std::function<bool(const Sight&)>& has_shown = {});
  Objection await_program(WindowId window);

  // pointer_steps.cpp
  struct Aim {
    std::vector<Point> points;
    WindowId surface = 0;
    WindowId window = 0;
    bool is_window_restless = false;
    std::string where;  // in words
  };
  Objection use_pointer();
  Objection take_aim(Aim& aim);
  void hold_modifiers(Hand& hand);
  void click(const Aim& aim, const Sight& before);
  void drag(const Aim& aim);
  void scroll(const Aim& aim);

  // key_steps.cpp
  Objection use_keys();
  void type(WindowId window);
  void press(WindowId window);
  void let_program_catch_up(WindowId window, const Picture* before_keys);

  const DesktopAction& action_;
  Display& display_;
  Recollection& recollection_;
  ScreenClient& client_;
  const TimeAllowance& time_;
  const Duration settle_;
  StepResult result_;
};

}  // namespace provost::desktop
