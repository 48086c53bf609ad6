// Ends what a cancelled step has set going: its tab's page, the tabs that this has opened since,
// and the service workers.
#pragma once

#include "execution/channels/browser/visit.h"

namespace provost::browser {

// For a request with `stops_page`. Whether all of that was seen to end.
bool stop_page(Visit& visit);

}  // namespace provost::browser
