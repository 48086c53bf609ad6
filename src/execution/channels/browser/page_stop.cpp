#include "execution/channels/browser/page_stop.h"

#include <algorithm>

#include "execution/channels/browser/step.h"

namespace provost::browser {
namespace {

constexpr Duration time_to_close{2000};

// Each dialog gets the answer that leads away from the page, and sets the least going.
bool answer_to_leave(Visit& visit, const Tab& tab) {
  BrowserAction answer{.verb = BrowserVerb::dialog, .tab = tab.name};
  answer.accept = tab.dialog->kind == "beforeunload";
  answer.settle = Duration();
  const std::uint64_t navigations = tab.navigations;
  const bool is_answered = Step(visit, answer).run();
  if (is_answered && *answer.accept) {
    visit.browser.cdp().wait(visit.browser.within_time(time_to_close),
                             [&] { return tab.navigations != navigations || tab.is_closed; });
  }
  return is_answered;
}

bool close_followers(Browser& browser, const Tab& tab) {
  const auto is_closed = [](const std::weak_ptr<Tab>& follower) {
    const TabPointer open = follower.lock();
    return !open || open->is_closed;
  };
  for (const std::weak_ptr<Tab>& follower : tab.followers) {
    if (!is_closed(follower)) {
      browser.close_tab(*follower.lock());
    }
  }
  return browser.cdp().wait(browser.within_time(time_to_close),
                            [&] { return std::ranges::all_of(tab.followers, is_closed); });
}

// One that another tab needs starts again by itself.
void stop_service_workers(Cdp& cdp, const Tab& any_tab) {
  cdp.send("ServiceWorker.enable", {}, any_tab.session);
  cdp.call("ServiceWorker.stopAllWorkers", {}, any_tab.session);
  cdp.send("ServiceWorker.disable", {}, any_tab.session);
}

}  // namespace

bool stop_page(Visit& visit) {
  Browser& browser = visit.browser;
  BrowserAction leaving = visit.request.browser.at(0);
  if (leaving.tab.empty()) {
    leaving.tab = browser.current_tab()->name;
  }
  const std::vector<TabPointer> tabs = browser.tabs();
  const auto found = std::ranges::find(tabs, leaving.tab, &Tab::name);
  if (found == tabs.end()) {
    // The tabs that it had opened are no longer known.
    stop_service_workers(browser.cdp(), *browser.current_tab());
    return false;
  }
  const Tab& tab = **found;
  Step(visit, leaving).run();
  // The first may be one that the page had open, and the second asks whether to leave.
  for (int dialogs = 0; tab.dialog && dialogs < 2; ++dialogs) {
    if (answer_to_leave(visit, tab) && tab.url != leaving.url) {
      Step(visit, leaving).run();
    }
  }
  const bool are_closed = close_followers(browser, tab);
  stop_service_workers(browser.cdp(), tab);
  return are_closed && tab.url == leaving.url;
}

}  // namespace provost::browser
