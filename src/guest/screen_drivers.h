// The drivers that this program has, one for each kind of environment with a screen.
#pragma once

#include "execution/channels/screen/host/screen_program.h"

namespace provost {

std::unique_ptr<ScreenDriver> make_screen_driver(const ScreenSetUp& set_up,
                                                 const std::string& lasting_folder);

}  // namespace provost
