// The display, for a person who watches it or has taken it over. Nothing here counts as a step's
// look, so the guards of the next step see what the person has changed.
#pragma once

#include <string>

#include "execution/channels/desktop/display.h"
#include "execution/channels/screen/viewing.h"

namespace provost::desktop {

class LiveDesktop {
 public:
  LiveView view(Display& display);

 private:
  Picture last_;
  std::string encoded_;  // of that one
};

void perform_on_desktop(Display& display, const Gesture& gesture);

}  // namespace provost::desktop
