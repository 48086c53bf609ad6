// The steps that need no element: going somewhere, waiting, dialogs, tabs, cookies, recordings.
#include <algorithm>

#include <fmt/format.h>

#include "base/text.h"
#include "execution/channels/browser/step.h"

namespace provost::browser {
namespace {

constexpr Duration patience_before_leaving{1500};
constexpr Duration wait_interval{50};

std::string cookie_line(const json::value& cookie) {
  std::string line =
      fmt::format("cookie {} [domain={}] [path={}]", in_quotes(text_in(cookie, "name")),
                  in_quotes(text_in(cookie, "domain")), in_quotes(text_in(cookie, "path")));
  if (!flag_in(cookie, "session")) {
    const Time expiry(std::chrono::seconds(integer_in(cookie, "expires")));
    line += " [expires=" + format_time(expiry).substr(0, 19) + "Z]";
  }
  line += flag_in(cookie, "secure") ? " [secure]" : "";
  line += flag_in(cookie, "httpOnly") ? " [http_only]" : "";
  if (const std::string same_site = text_in(cookie, "sameSite"); !same_site.empty()) {
    line += " [same_site=" + same_site + "]";
  }
  return line + "\n";
}

}  // namespace

// A page cannot be left while a script of it runs.
void Step::end_endless_script() {
  if (tab().top().is_navigating) {
    return;
  }
  try {
    const PendingReply pending = browser_.cdp().ask("Runtime.getIsolateId", {}, tab().session);
    browser_.await(tab(), pending, patience_before_leaving);
  } catch (const Obstacle& obstacle) {
    if (obstacle.word() != "hung") {
      throw;
    }
    act();
    browser_.cdp().send("Runtime.terminateExecution", {}, tab().session);
    notes_.emplace_back("a script that did not end was stopped");
  }
}

void Step::navigate() {
  visit_.check_address(action_.url);
  end_endless_script();
  act();
  // Even with no settling, there is nothing to tell before the server has answered.
  const bool has_limit = action_.settle.value_or(Duration()) > Duration::zero();
  const Duration usual = visit_.memory.awaits_server ? visit_.request.timeout : usual_long_wait;
  const Instant until = browser_.within_time(has_limit ? *action_.settle : usual);
  visit_.load(tab(), action_.url, until);
  has_waited_out_ = Clock::now() >= until;
}

void Step::move_in_history() {
  end_endless_script();
  std::string_view method = "Page.reload";
  json::object params;
  if (action_.verb != BrowserVerb::reload) {
    const json::value history = browser_.cdp().call("Page.getNavigationHistory", {}, tab().session);
    const json::array& entries = list_in(history, "entries");
    const bool is_back = action_.verb == BrowserVerb::back;
    const std::int64_t index = integer_in(history, "currentIndex") + (is_back ? -1 : 1);
    if (index < 0 || index >= std::ssize(entries)) {
      throw Obstacle("not_found",
                     is_back ? "the tab has no earlier page" : "the tab has no later page");
    }
    method = "Page.navigateToHistoryEntry";
    params["entryId"] = integer_in(entries[index], "id");
  }
  act();
  const PendingReply pending = browser_.cdp().ask(method, std::move(params), tab().session);
  browser_.cdp().wait(browser_.within_time(usual_settle), [&] {
    return tab().dialog || tab().top().is_navigating || tab().navigations != navigations_before_ ||
           (pending->has_value() && (*pending)->failed());
  });
  if (pending->has_value() && (*pending)->failed()) {
    throw Error("Chromium did not go there: " + (*pending)->complaint());
  }
}

bool Step::is_wait_over() {
  visit_.read_cookies();
  const auto is_as_wanted = [&](bool is_there) { return is_there != action_.gone; };
  const std::string url = visit_.memory.masks.apply(tab().url);
  if (!action_.url.empty() && !is_as_wanted(url.find(action_.url) != std::string::npos)) {
    return false;
  }
  if (!action_.text && action_.element.empty()) {
    return true;
  }
  view_->take_snapshot(PageView::Freshness::anew);
  if (action_.text && !is_as_wanted(visit_.shows(*view_, *action_.text))) {
    return false;
  }
  try {
    return action_.element.empty() || is_as_wanted(view_->find(action_.element, {}).count > 0);
  } catch (const Obstacle& obstacle) {
    if (obstacle.word() != "stale" || action_.element.ref.empty()) {
      throw;
    }
    return action_.gone;
  }
}

void Step::wait() {
  span_.start = visit_.memory.last_act;
  if (action_.url.empty() && !action_.text && action_.element.empty()) {
    report_.settled = visit_.settle(*view_, {}, span_, settle_limit(visit_.request.timeout));
    browser_.allow_navigation_until({});
    return;
  }
  const Instant until = settle_limit(usual_long_wait);
  browser_.allow_navigation_until(until);
  while (true) {
    const Instant start = Clock::now();
    try {
      if (is_wait_over()) {
        return;
      }
    } catch (const Obstacle& obstacle) {
      if (obstacle.word() != "stale" && obstacle.word() != "loading" &&
          obstacle.word() != "frame") {
        throw;
      }
    }
    const Instant present = Clock::now();
    if (present >= until) {
      throw Obstacle("timeout", action_.gone ? "it is still there" : "it has not appeared");
    }
    // A large page gets at least half of the time for itself.
    const Instant next = present + std::max<Clock::duration>(wait_interval, present - start);
    browser_.cdp().wait(std::min(until, next), [] { return false; });
  }
}

void Step::answer_dialog() {
  if (!tab().dialog) {
    throw Obstacle("not_found", "tab " + tab().name + " has no dialog");
  }
  const bool accepts = action_.accept.value_or(true);
  notes_.push_back(
      fmt::format("{} the {} dialog", accepts ? "accepted" : "dismissed", tab().dialog->kind));
  act();
  report_.changed = true;
  browser_.cdp().call(
      "Page.handleJavaScriptDialog",
      {{"accept", accepts}, {"promptText", action_.text.value_or(tab().suggested_answer)}},
      tab().session);
}

void Step::list_tabs() {
  const json::value targets = browser_.cdp().call("Target.getTargets", {});
  const TabPointer current = browser_.current_tab();
  visit_.read_cookies();
  for (const TabPointer& listed : browser_.tabs()) {
    for (const json::value& target : list_in(targets, "targetInfos")) {
      if (text_in(target, "targetId") == listed->target) {
        listed->title = text_in(target, "title");
      }
    }
    const PageTab told = visit_.describe(*listed);
    listing_ +=
        fmt::format("tab {} [tab={}] [url={}]{}{}{}\n", in_quotes(told.title), told.tab,
                    in_quotes(told.url), listed == current ? " [current]" : "",
                    listed->dialog ? " [dialog]" : "", listed->has_crashed ? " [crashed]" : "");
  }
}

void Step::manage_tabs() {
  if (action_.verb == BrowserVerb::open_tab) {
    if (!action_.url.empty()) {
      visit_.check_address(action_.url);
    }
    use_tab(browser_.open_tab());
    browser_.make_current(view_->tab_pointer());
    report_.changed = true;
    if (!action_.url.empty()) {
      navigate();
    }
  } else if (action_.verb == BrowserVerb::switch_tab) {
    report_.changed = browser_.current_tab() != view_->tab_pointer();
    browser_.make_current(view_->tab_pointer());
  } else if (action_.verb == BrowserVerb::close_tab) {
    act();
    browser_.close_tab(tab());
    if (!browser_.cdp().wait(browser_.within_time(usual_long_wait),
                             [&] { return tab().is_closed; })) {
      throw Error("the tab did not close");
    }
  } else {
    look_before();
    act();
    const Viewport old = std::exchange(visit_.memory.viewport, {action_.width, action_.height});
    report_.changed = old.width != action_.width || old.height != action_.height;
    browser_.set_viewport(visit_.memory.viewport);
    view_->call(*view_->documents().front(), "drawn");
  }
}

void Step::list_cookies() {
  const json::array cookies = visit_.read_cookies();
  if (action_.verb == BrowserVerb::clear_cookies) {
    act();
    browser_.cdp().call("Storage.clearCookies", {{"browserContextId", browser_.context()}});
    report_.changed = !cookies.empty();
    notes_.push_back("removed " + count_of(cookies.size(), "cookie"));
    return;
  }
  notes_.push_back(count_of(cookies.size(), "cookie"));
  for (const json::value& cookie : cookies) {
    listing_ += cookie_line(cookie);
  }
}

void Step::manage_recording() {
  std::optional<Recording>& recording = visit_.memory.recording;
  const bool starts = action_.verb == BrowserVerb::start_recording;
  if (starts == recording.has_value()) {
    throw Obstacle("invalid",
                   starts ? "a recording is running already" : "no recording is running");
  }
  if (starts) {
    recording.emplace();
    return;
  }
  const std::string path = free_path("", "recording.html", visit_.artifact_paths);
  announce_file(visit_.client, ScreenFileKind::recording, path);
  visit_.client.send(ScreenFrame::data, recording->html());
  recording.reset();
  notes_.push_back("saved " + path);
}

}  // namespace provost::browser
