// What a `page` check is judged on.
#pragma once

#include "execution/channels/browser/visit.h"

namespace provost::browser {

// Throws if the page cannot be read, so that nothing counts as absent that was only not seen.
PageFinding look_at_page(Visit& visit, const PageConditions& conditions);

}  // namespace provost::browser
