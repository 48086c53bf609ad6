// The driver of an environment's Chromium.
#pragma once

#include <memory>
#include <string>

#include "execution/channels/screen/driver.h"

namespace provost {

// Returns once Chromium answers, and throws with the fix if it cannot be started.
// `lasting_folder` outlives a stop of the environment.
std::unique_ptr<ScreenDriver> make_browser_driver(const ScreenSetUp& set_up,
                                                  const std::string& lasting_folder);

}  // namespace provost
