// What a request asks for around its steps, whatever the driver.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "execution/channels/screen/driver.h"

namespace provost {

// Why the command `start`, which is this child, has not come to listen on its port.
std::optional<std::string> await_server(pid_t child, const ScreenSetUp& set_up);

// Sends the `last_picture` if it can be had, and exactly one finding for each of `looks`.
void follow_up(ScreenDriver& driver, const ScreenRequest& request, ScreenClient& client);

}  // namespace provost
