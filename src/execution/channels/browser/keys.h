// Keys by name, as the events of a US keyboard.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "execution/channels/browser/members.h"

namespace provost::browser {

// Each is the parameters of an Input.dispatchKeyEvent. All throw Obstacle for an unknown name.
using KeyEvents = std::vector<json::object>;

// As in "Enter" or "Control+Shift+z".
KeyEvents events_for_chord(std::string_view chord);
KeyEvents events_for_text(std::string_view text);
int modifier_bits(const std::vector<std::string>& modifiers);

}  // namespace provost::browser
