// A picture as a file.
#pragma once

#include <string>

#include "execution/channels/desktop/picture.h"

namespace provost::desktop {

std::string png_of(const Picture& picture);

}  // namespace provost::desktop
