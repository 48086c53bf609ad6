// What steps and checks share while the driver answers one request, and how they load a page and
// wait for it.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "execution/channels/browser/browser.h"
#include "execution/channels/browser/page_view.h"
#include "execution/channels/browser/recording.h"
#include "execution/channels/screen/driver.h"

namespace provost::browser {

inline constexpr Duration usual_settle{5000};
inline constexpr Duration usual_long_wait{30'000};

// What outlives a Chromium.
struct DriverMemory {
  bool has_profile = false;
  bool awaits_server = false;  // one was started beside the driver, and may not listen yet
  ReferenceCounter references;
  Masks masks;
  Viewport viewport;
  std::uint64_t tabs_named = 0;
  std::optional<Recording> recording;
  std::uint64_t last_act = 0;   // the mark of the request log before the last step that acted
  std::weak_ptr<Tab> last_tab;  // that of the last step
  std::string left;   // look_of() the tab after the last step that acted; empty if not known
  std::string crash;  // what has been started again since the last step
  // A client's scripts could read a secret's value in a field, so only one of these becomes true.
  bool has_had_client = false;
  bool has_typed_exposed_secret = false;
};

// Differs between two snapshots if the tab shows anything else.
std::string look_of(const Tab& tab);

// Throws Obstacle for an address that such a browser may not be sent to.
void check_page_address(const std::string& url, bool has_profile);

struct Visit {
  Browser& browser;
  DriverMemory& memory;
  const ScreenRequest& request;
  ScreenClient& client;
  std::set<std::string> artifact_paths;

  // Throws Obstacle for an address that this browser may not be sent to.
  void check_address(const std::string& url) const;
  // Gives a tab that has crashed a blank page, and notes that in `memory.crash`.
  void revive(Tab& tab);
  // Returns once the tab has the new document, or at `until`. Throws if it cannot be loaded.
  void load(Tab& tab, const std::string& url, Instant until);
  // Whether the tabs have loaded, the span's requests have ended and the page is still. An open
  // dialog is rest too.
  bool settle(PageView& view, const std::vector<TabPointer>& tabs, const RequestLog::Span& span,
              Instant until);
  // All of them. Their values are masked from now on.
  json::array read_cookies();
  PageTab describe(const Tab& tab) const;
  PageRequest describe(const RequestLog::Entry& entry) const;
  // Whether its text has `wanted`, whatever the white space.
  bool shows(PageView& view, std::string_view wanted) const;
};

std::string with_single_spaces(std::string_view text);

}  // namespace provost::browser
