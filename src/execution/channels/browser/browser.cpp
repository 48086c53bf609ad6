#include "execution/channels/browser/browser.h"

#include <algorithm>

#include "base/text.h"
#include "execution/channels/browser/inside_script.h"

namespace provost::browser {
namespace {

constexpr Duration longest_browser_start{60'000};
// A page that has a dialog stops the others of its process too.
constexpr Duration patience_beside_dialog{1500};
constexpr Duration patience_while_navigating{100};

json::object attaching_all() {
  return {{"autoAttach", true}, {"waitForDebuggerOnStart", true}, {"flatten", true}};
}

std::optional<Obstacle> obstacle_in(const Tab& tab) {
  if (tab.is_closed) {
    return Obstacle("closed", "the tab has closed");
  }
  if (tab.has_crashed) {
    return Obstacle("crashed", "the tab has crashed; the next step starts it again, blank");
  }
  if (tab.dialog) {
    return Obstacle("dialog", "a dialog blocks tab " + tab.name + "; answer it with `dialog`");
  }
  return std::nullopt;
}

}  // namespace

Browser::Browser(Viewport viewport, std::uint64_t& tabs_named)
    : cdp_(chromium_.take_socket()),
      viewport_(viewport),
      tabs_named_(tabs_named),
      subscription_(cdp_.listen([this](const CdpEvent& event) { note(event); })) {
  cdp_.limit(Clock::now() + longest_browser_start, -1);
  try {
    context_ = text_in(cdp_.call("Target.createBrowserContext", {}), "browserContextId");
    downloads_.emplace(cdp_, context_, folder() + "/downloads");
    json::object pages = attaching_all();
    pages["filter"].emplace_array().emplace_back(json::object{{"type", "page"}});
    cdp_.call("Target.setAutoAttach", std::move(pages));
    current_tab();
  } catch (const Interruption&) {
    throw Error(ErrorKind::unavailable,
                "Chromium did not start. It needs about 400 MiB of memory and 150 threads; see "
                "--memory and --pids. It printed: " +
                    chromium_.last_words());
  }
}

json::array Browser::cookies() {
  json::array all =
      list_in(cdp_.call("Storage.getCookies", {{"browserContextId", context_}}), "cookies");
  if (shield_) {
    shield_->restore_flags(all);
  }
  return all;
}

CookieShield& Browser::raise_shield() {
  if (!shield_) {
    shield_ = std::make_unique<CookieShield>(cdp_, context_);
    for (const auto& [id, session] : sessions_) {
      shield_->cover(id);
    }
  }
  return *shield_;
}

std::vector<TabPointer> Browser::tabs() const {
  std::vector<TabPointer> visible = tabs_;
  std::erase_if(visible, [](const TabPointer& tab) { return tab->is_own(); });
  return visible;
}

TabPointer Browser::current_tab() {
  if (made_current_.empty()) {
    const std::vector<TabPointer> open = tabs();
    make_current(open.empty() ? open_tab() : open.back());
  }
  return made_current_.back();
}

void Browser::make_current(const TabPointer& tab) {
  std::erase(made_current_, tab);
  made_current_.push_back(tab);
}

TabPointer Browser::open_tab() {
  if (tabs().size() >= most_tabs) {
    throw Obstacle("limit", "a browser has at most " + count_of(most_tabs, "tab"));
  }
  return create_tab(false);
}

TabPointer Browser::open_own_tab() {
  return create_tab(true);
}

bool Browser::is_own_tab(const std::string& target) const {
  const auto found = std::ranges::find(tabs_, target, &Tab::target);
  return found != tabs_.end() && (*found)->is_own();
}

TabPointer Browser::create_tab(bool is_own) {
  const auto created = std::make_shared<TabPointer>();
  const auto is_answered = std::make_shared<bool>(false);
  // It is attached before the reply comes, and named then even if nobody waits any more.
  const auto name_it = [this, is_own, created, is_answered](const CdpReply& reply) {
    *is_answered = true;
    own_tabs_awaited_ -= is_own ? 1 : 0;
    const auto found = std::ranges::find(tabs_, text_in(reply.result, "targetId"), &Tab::target);
    *created = found == tabs_.end() ? nullptr : *found;
    if (*created && is_own) {
      tabs_named_ -= (*created)->name == "t" + std::to_string(tabs_named_) ? 1 : 0;
      (*created)->name = "own-" + (*created)->target;
    }
  };
  own_tabs_awaited_ += is_own ? 1 : 0;
  cdp_.send("Target.createTarget",
            {{"url", "about:blank"}, {"browserContextId", context_}, {"background", is_own}}, {},
            name_it);
  cdp_.wait(Instant::max(), [&] { return *is_answered; });
  if (!*created) {
    throw Error("Chromium did not open a tab");
  }
  Tab& tab = **created;
  cdp_.wait(within_time(longest_browser_start),
            [&] { return obstacle_in(tab) || (tab.top().document && !tab.top().is_navigating); });
  return *created;
}

void Browser::close_tab(const Tab& tab) {
  cdp_.send("Target.closeTarget", {{"targetId", tab.target}});
}

void Browser::set_viewport(Viewport viewport) {
  viewport_ = viewport;
  for (const TabPointer& tab : tabs_) {
    send_viewport(tab->session);
  }
}

void Browser::send_viewport(const std::string& session) {
  cdp_.send("Emulation.setDeviceMetricsOverride",
            {{"width", viewport_.width},
             {"height", viewport_.height},
             {"screenWidth", viewport_.width},
             {"screenHeight", viewport_.height},
             {"deviceScaleFactor", 1},
             {"mobile", false}},
            session);
}

CdpReply Browser::await(Tab& tab, const PendingReply& pending, Duration patience) {
  const Instant start = Clock::now();
  Instant last_navigating = start;
  std::optional<Obstacle> obstacle;
  cdp_.wait(Instant::max(), [&] {
    if (pending->has_value()) {
      return true;
    }
    obstacle = obstacle_in(tab);
    if (obstacle) {
      return true;
    }
    const Instant present = Clock::now();
    const auto other =
        std::ranges::find_if(tabs_, [](auto& any) { return any->dialog.has_value(); });
    if (tab.top().is_navigating) {
      last_navigating = present;
      if (present > std::max(navigation_allowed_until_, start + patience_while_navigating)) {
        obstacle = Obstacle("loading", "the tab is waiting for its next page; use `wait`");
      }
    } else if (other != tabs_.end() && present > start + patience_beside_dialog) {
      obstacle = obstacle_in(**other);
    } else if (present > last_navigating + patience ||
               present > std::max(last_wait_, start + Duration(300))) {
      obstacle = Obstacle("hung",
                          "the page does not answer: a script of it runs on and on; "
                          "`navigate`, `reload` or `close_tab` ends that");
    }
    return obstacle.has_value();
  });
  if (obstacle) {
    throw Obstacle(*obstacle);
  }
  return std::move(**pending);
}

// A new target does not run until the last of these.
void Browser::prepare(const std::string& session, const std::string& type) {
  if (type == "page" || type == "iframe") {
    cdp_.send("Page.enable", {}, session);
    cdp_.send("Runtime.enable", {}, session);
    cdp_.send("Page.addScriptToEvaluateOnNewDocument",
              {{"source", inside_script()}, {"worldName", world_name}, {"runImmediately", true}},
              session);
    cdp_.send("Page.setInterceptFileChooserDialog", {{"enabled", true}}, session);
    if (shield_) {
      shield_->cover(session);
    }
  }
  if (type == "page") {
    // So every tab runs and draws as the one in front does.
    cdp_.send("Emulation.setFocusEmulationEnabled", {{"enabled", true}}, session);
    send_viewport(session);
  }
  cdp_.send("Network.enable",
            {{"maxTotalBufferSize", 1}, {"maxResourceBufferSize", 1}, {"maxPostDataSize", 1}},
            session);
  cdp_.send("Target.setAutoAttach", attaching_all(), session);
  cdp_.send("Runtime.runIfWaitingForDebugger", {}, session);
}

}  // namespace provost::browser
