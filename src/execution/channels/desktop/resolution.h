// The size of a display's screen.
#pragma once

#include "execution/channels/desktop/x_connection.h"

namespace provost::desktop {

// Up to the size with which the server was started. Its programs go on running.
void set_resolution(XConnection& connection, int width, int height);

}  // namespace provost::desktop
