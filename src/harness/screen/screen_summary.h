// What an observation says of a step in a browser or on a desktop.
#pragma once

#include <string>

#include "contract/operation.h"

namespace provost {

// Of one that is completed, as in "was refused (covered)". It quotes nothing of the page.
std::string describe_step(const Operation& operation);

// With about `room` bytes for its lists, and as many for its other texts.
ScreenRecord fit_screen_record(ScreenRecord record, std::size_t room);

}  // namespace provost
