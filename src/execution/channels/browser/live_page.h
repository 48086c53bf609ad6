// The current tab, for a person who watches it or has taken it over. No script runs for them, so
// pages stay as they are, which they do not for a CDP client.
#pragma once

#include <string>

#include "execution/channels/browser/visit.h"
#include "execution/channels/screen/viewing.h"

namespace provost::browser {

class LivePage {
 public:
  LiveView view(Browser& browser, const DriverMemory& memory);

 private:
  // A page that does not draw is not asked again meanwhile.
  PendingReply picture_;
  std::string pictured_;  // the tab's session, and how often it had navigated
  Instant asked_at_;
};

// Returns what may be recorded of it.
std::string perform_on_page(Browser& browser, const DriverMemory& memory, const Gesture& gesture);

}  // namespace provost::browser
