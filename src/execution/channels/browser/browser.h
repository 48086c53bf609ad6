// A running Chromium and its tabs, which all belong to one off-the-record context: cookies, storage
// and cache are only in memory.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "execution/channels/browser/cdp.h"
#include "execution/channels/browser/cdp_endpoint/cookie_shield.h"
#include "execution/channels/browser/chromium.h"
#include "execution/channels/browser/downloads.h"
#include "execution/channels/browser/request_log.h"
#include "execution/channels/browser/tab.h"

namespace provost::browser {

inline constexpr std::string_view world_name = "provost";
inline constexpr std::size_t most_tabs = 32;

struct Viewport {
  std::uint32_t width = 1280;
  std::uint32_t height = 720;
};

class Browser {
 public:
  // Returns once Chromium answers. `tabs_named` counts on from one Chromium to the next.
  Browser(Viewport viewport, std::uint64_t& tabs_named);

  Cdp& cdp() { return cdp_; }
  const std::string& context() const { return context_; }
  const std::string& folder() const { return chromium_.folder(); }
  RequestLog& requests() { return requests_; }
  Downloads& downloads() { return *downloads_; }

  // All of them, as their sites have set them.
  json::array cookies();
  // From the first call on, no script can read a cookie.
  CookieShield& raise_shield();
  CookieShield* shield() const { return shield_.get(); }

  // Oldest first, without the driver's own.
  std::vector<TabPointer> tabs() const;
  // Opens one if there is none.
  TabPointer current_tab();
  void make_current(const TabPointer& tab);
  TabPointer open_tab();
  // No step sees it or its requests, and its dialogs are dismissed.
  TabPointer open_own_tab();
  bool is_own_tab(const std::string& target) const;
  // Such a tab is attached before it is known to be one.
  bool is_opening_own_tab() const { return own_tabs_awaited_ > 0; }
  void close_tab(const Tab& tab);

  Viewport viewport() const { return viewport_; }
  void set_viewport(Viewport viewport);

  // Waits for the reply of a page. Throws Obstacle if the tab has a dialog, has crashed or closed,
  // waits for its next document, or does not answer within `patience`.
  CdpReply await(Tab& tab, const PendingReply& pending, Duration patience = Duration(10'000));
  // Until then, await() also waits for a tab's next document.
  void allow_navigation_until(Instant until) { navigation_allowed_until_ = until; }
  // No page is waited for beyond this, which leaves time to report.
  void stop_waiting_at(Instant last) { last_wait_ = last; }
  Instant within_time(Duration wait) const { return std::min(Clock::now() + wait, last_wait_); }

 private:
  struct Session {
    TabPointer tab;
    std::string target;
  };

  TabPointer create_tab(bool is_own);
  void note(const CdpEvent& event);
  void note_attachment(const CdpEvent& event);
  void note_detachment(const std::string& session);
  void note_dialog(Tab& tab, const CdpEvent& event);
  void note_frame(Tab& tab, const CdpEvent& event);
  void prepare(const std::string& session, const std::string& type);
  void send_viewport(const std::string& session);

  Chromium chromium_;
  Cdp cdp_;
  std::string context_;
  RequestLog requests_;
  std::optional<Downloads> downloads_;
  std::unique_ptr<CookieShield> shield_;
  std::size_t own_tabs_awaited_ = 0;
  Viewport viewport_;
  std::uint64_t& tabs_named_;
  std::vector<TabPointer> tabs_;
  std::vector<TabPointer> made_current_;  // the latest last
  std::map<std::string, Session> sessions_;
  Instant navigation_allowed_until_{};
  Instant last_wait_ = Instant::max();
  Cdp::Subscription subscription_;
};

}  // namespace provost::browser
