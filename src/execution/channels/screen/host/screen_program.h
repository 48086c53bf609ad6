// Program::screen, in each of its modes. It runs with the rights and the variables of a command.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "execution/channels/screen/driver.h"

namespace provost {

struct ScreenHost {
  // Out of every command's reach. It holds the driver's socket, and lasts over a stop.
  Descriptor folder;
  std::function<std::unique_ptr<ScreenDriver>(const ScreenSetUp&, const std::string& folder)>
      make_driver;
  // In a new process. Does not return.
  std::function<void(std::vector<std::string> argv)> execute;
};

// Returns its exit code.
int run_screen_program(ScreenMode mode, const ScreenHost& host);

}  // namespace provost
