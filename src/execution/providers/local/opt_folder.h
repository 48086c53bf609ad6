// The /opt of the `host` template: the machine's own, with a link to noVNC where that is installed
// elsewhere.
#pragma once

#include "execution/providers/local/layout.h"

namespace provost {

// Call it after the machine's /opt has been placed.
void lay_out_opt(Layout& layout);

}  // namespace provost
