#include "guest/screen_drivers.h"

#include "execution/channels/browser/browser_driver.h"
#include "execution/channels/desktop/desktop_driver.h"

namespace provost {

std::unique_ptr<ScreenDriver> make_screen_driver(const ScreenSetUp& set_up,
                                                 const std::string& lasting_folder) {
  return set_up.kind == EnvironmentKind::desktop ? make_desktop_driver(set_up, lasting_folder)
                                                 : make_browser_driver(set_up, lasting_folder);
}

}  // namespace provost
