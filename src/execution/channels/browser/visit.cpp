#include "execution/channels/browser/visit.h"

#include <algorithm>

#include "base/text.h"
#include "contract/page_address.h"

namespace provost::browser {
namespace {

constexpr Duration quiet_period{100};
// A page with a clock on it is never still.
constexpr Duration longest_wait_for_quiet{1000};
constexpr Duration retry_pause{100};

bool is_loading(Tab& tab) {
  if (tab.is_closed || tab.has_crashed || tab.dialog) {
    return false;
  }
  return tab.top().is_loading || tab.navigation_due > Clock::now();
}

std::string load_failure(const std::string& url, const std::string& error) {
  const bool may_be_denied = error == "net::ERR_NAME_NOT_RESOLVED" ||
                             error.starts_with("net::ERR_CONNECTION_") ||
                             error == "net::ERR_EMPTY_RESPONSE";
  return "cannot load " + in_quotes(abbreviate(without_query_values(url), 200)) + ": " + error +
         (may_be_denied ? "; if the gateway refused it, `blocked` says why" : "");
}

}  // namespace

std::string with_single_spaces(std::string_view text) {
  std::string plain(text);
  for (std::size_t at = 0; (at = plain.find("\u00a0", at)) != std::string::npos;) {
    plain.replace(at, 2, "  ");
  }
  std::ranges::replace_if(plain, [](char byte) { return byte >= '\t' && byte <= '\r'; }, ' ');
  return join(split(plain, ' '), " ");
}

void Visit::check_address(const std::string& url) const {
  check_page_address(url, memory.has_profile);
}

std::string look_of(const Tab& tab) {
  return std::to_string(std::hash<std::string>()(tab.lines)) + " " + tab.url + " " + tab.title;
}

void check_page_address(const std::string& url, bool has_profile) {
  try {
    validate_page_address(url, "the address");
  } catch (const Error& error) {
    throw Obstacle("forbidden", error.what());
  }
  if (has_profile && lower_case(url).starts_with("file:")) {
    throw Obstacle("forbidden", "a browser with a profile opens no `file:` address");
  }
}

void Visit::revive(Tab& tab) {
  if (!tab.has_crashed) {
    return;
  }
  // Loading it again could send a form twice.
  memory.crash = "tab " + tab.name + " had crashed at " + in_quotes(abbreviate(tab.url, 200)) +
                 ", and is blank now";
  tab.has_crashed = false;
  tab.dialog.reset();
  load(tab, "about:blank", browser.within_time(usual_long_wait));
}

void Visit::load(Tab& tab, const std::string& url, Instant until) {
  Cdp& cdp = browser.cdp();
  while (true) {
    const PendingReply pending = cdp.ask("Page.navigate", {{"url", url}}, tab.session);
    cdp.wait(until, [&] {
      return tab.dialog || tab.is_closed || tab.has_crashed ||
             (pending->has_value() && !tab.top().is_navigating);
    });
    if (!pending->has_value()) {
      return;
    }
    const CdpReply& reply = **pending;
    const std::string error =
        reply.failed() ? reply.complaint() : text_in(reply.result, "errorText");
    // These have had a response, which the report tells of.
    if (error.empty() || error == "net::ERR_ABORTED" ||
        error == "net::ERR_HTTP_RESPONSE_CODE_FAILURE") {
      return;
    }
    const bool is_early = memory.awaits_server && error == "net::ERR_CONNECTION_REFUSED";
    if (!is_early || Clock::now() + (3 * retry_pause) >= until) {
      throw Error(load_failure(url, error));
    }
    cdp.wait(Clock::now() + retry_pause, [] { return false; });
  }
}

bool Visit::settle(PageView& view, const std::vector<TabPointer>& tabs,
                   const RequestLog::Span& span, Instant until) {
  Tab& tab = view.tab();
  const auto is_stopped = [&] { return tab.dialog || tab.is_closed || tab.has_crashed; };
  const auto idle_since = [&] {
    const auto is_busy = [&](const TabPointer& other) { return is_loading(*other); };
    const std::vector<TabPointer> all = browser.tabs();
    const auto is_new_and_busy = [&](const TabPointer& other) {
      return std::ranges::find(tabs, other) == tabs.end() && is_busy(other);
    };
    const bool waits = is_loading(tab) || std::ranges::any_of(all, is_new_and_busy) ||
                       (!tab.is_own() && browser.downloads().is_busy());
    return waits ? Instant::max() : browser.requests().busy_until(span);
  };
  const Instant start = Clock::now();
  Instant next_look = start + quiet_period;
  while (true) {
    const bool is_idle = browser.cdp().wait(until, [&] {
      const Instant present = Clock::now();
      return is_stopped() || (present >= next_look && idle_since() <= present - quiet_period);
    });
    if (!is_idle || is_stopped()) {
      return is_idle;
    }
    Duration quiet{};
    try {
      quiet = view.quiet_time();
    } catch (const Obstacle& obstacle) {
      if (obstacle.word() == "hung") {
        throw;
      }
    }
    const Instant idle = std::max(idle_since(), start);
    const Instant present = Clock::now();
    if (idle != Instant::max() &&
        (quiet >= quiet_period || present > idle + longest_wait_for_quiet)) {
      return quiet >= quiet_period;
    }
    next_look = present + std::max(quiet_period - quiet, Duration(10));
  }
}

json::array Visit::read_cookies() {
  json::array cookies = browser.cookies();
  std::set<std::string> values;
  for (const json::value& cookie : cookies) {
    values.insert(text_in(cookie, "value"));
  }
  memory.masks.set_cookies(std::move(values));
  return cookies;
}

PageTab Visit::describe(const Tab& tab) const {
  return {tab.name, abbreviate(memory.masks.apply(tab.url), 1000),
          abbreviate(memory.masks.apply(tab.title), 200)};
}

PageRequest Visit::describe(const RequestLog::Entry& entry) const {
  PageRequest described = entry.request;
  described.method = memory.masks.apply(described.method);
  described.url = memory.masks.apply(described.url);
  return described;
}

bool Visit::shows(PageView& view, std::string_view wanted) const {
  return memory.masks.apply(view.shown_text()).find(with_single_spaces(wanted)) !=
         std::string::npos;
}

}  // namespace provost::browser
