// The driver of a desktop: display :0, with Xvfb and a window manager.
#pragma once

#include <memory>
#include <string>

#include "execution/channels/screen/driver.h"

namespace provost {

// Returns once both answer. Throws, with the fix, if one is missing.
std::unique_ptr<ScreenDriver> make_desktop_driver(const ScreenSetUp& set_up,
                                                  const std::string& lasting_folder);

}  // namespace provost
