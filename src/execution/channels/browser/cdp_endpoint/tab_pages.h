// Which page is in a target of the type `tab`. Chromium has one around every page, also a hidden
// one, and tells what it holds only to whoever attaches to it.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "execution/channels/browser/cdp.h"

namespace provost::browser {

class TabPages : public std::enable_shared_from_this<TabPages> {
 public:
  explicit TabPages(Cdp& cdp);

  // Starts to find out, if this target info is of a tab that is new. No page can hold that up.
  void look_into(const json::value& target);
  bool is_looking() const { return looks_ > 0; }
  // Empty if the tab holds something else, or has gone.
  std::string page_in(const std::string& tab) const;

 private:
  void list_contents(const std::string& tab, const std::string& session);
  void note(const CdpEvent& event);

  Cdp& cdp_;
  std::map<std::string, std::string> pages_by_tab_;
  std::map<std::string, std::string> tabs_by_session_;
  std::size_t looks_ = 0;
  Cdp::Subscription subscription_;
};

}  // namespace provost::browser
