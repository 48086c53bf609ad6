#include "execution/channels/browser/step.h"

#include <algorithm>

#include "base/text.h"

namespace provost::browser {
namespace {

// A snapshot that was asked for is worth this much of a wait for the next page.
constexpr Duration least_wait_for_snapshot{2000};

bool needs_no_page(BrowserVerb verb) {
  using enum BrowserVerb;
  return verb == tabs || verb == cookies || verb == clear_cookies || verb == stop_recording;
}

std::string word_refusal(const std::string& word, const std::string& subject,
                         const std::string& problem) {
  return "refused (" + word + "): " + (subject.empty() ? "" : subject + ": ") + problem +
         (word == "stale" ? "; take a new snapshot" : "");
}

}  // namespace

Step::Step(Visit& visit, const BrowserAction& action)
    : visit_(visit),
      browser_(visit.browser),
      action_(action),
      span_{browser_.requests().mark()},
      downloads_before_(browser_.downloads().begun()) {
  use_tab(browser_.current_tab());
  tabs_before_ = browser_.tabs();
}

bool Step::run() {
  attempt(&Step::choose_tab);
  if (problem_.empty()) {
    attempt(&Step::perform);
  }
  if (has_acted_ && !report_.refused) {
    attempt(&Step::come_to_rest);
  }
  attempt(&Step::look_after);
  // Nothing that a page has said may leave before this.
  visit_.read_cookies();
  report_requests();
  report_changes();
  if (has_acted_) {
    visit_.memory.left = has_looked_after_ ? look_of(tab()) : "";
  }
  attempt(&Step::take_pictures);
  send_report();
  return problem_.empty();
}

// Only the first problem is told, since the later ones follow from it.
void Step::attempt(void (Step::*part)()) {
  std::string problem;
  try {
    (this->*part)();
  } catch (const Interruption& interruption) {
    throw Interruption(interruption.what() +
                       std::string(has_acted_ ? "; the input had been sent" : ""));
  } catch (const Obstacle& obstacle) {
    const std::string& word = obstacle.word();
    if (has_acted_ && (word == "dialog" || word == "loading" || word == "closed")) {
      report_.settled = report_.settled && word != "loading";
      return;
    }
    problem = obstacle.what();
    if (has_acted_ && (word == "hung" || word == "crashed")) {
      problem += "; the input had been sent";
    }
    report_.settled = report_.settled && word != "hung" && word != "loading";
    if (!has_acted_ && problem_.empty()) {
      report_.refused = word;
      problem = word_refusal(word, element_ ? element_->facts.line : action_.element.ref, problem);
    }
  } catch (const Error& error) {
    problem = error.what();
  }
  problem_ = problem_.empty() ? problem : problem_;
}

void Step::use_tab(const TabPointer& tab) {
  visit_.memory.last_tab = tab;
  view_.emplace(browser_, tab, visit_.memory.references);
  lines_before_ = tab->lines;
  world_before_ = tab->lines_world;
  navigations_before_ = tab->navigations;
  state_before_.reset();
}

void Step::choose_tab() {
  if (!action_.tab.empty()) {
    const auto found = std::ranges::find(tabs_before_, action_.tab, &Tab::name);
    if (found == tabs_before_.end()) {
      throw Obstacle("not_found", "there is no tab " + in_quotes(action_.tab) + "; see `tabs`");
    }
    use_tab(*found);
  }
  visit_.revive(tab());
  if (!visit_.memory.crash.empty()) {
    notes_.push_back(std::exchange(visit_.memory.crash, {}));
  }
  browser_.allow_navigation_until(settle_limit(usual_settle));
}

Instant Step::settle_limit(Duration usual) const {
  return browser_.within_time(action_.settle.value_or(usual));
}

void Step::look_before() {
  // A description must be matched against all that is there, which styles alone may have changed.
  const bool is_described = !action_.element.empty() && action_.element.ref.empty();
  state_before_ = view_->take_snapshot(is_described ? PageView::Freshness::anew
                                                    : PageView::Freshness::unless_unchanged);
  lines_before_ = tab().lines;
  world_before_ = tab().lines_world;
  navigations_before_ = tab().navigations;
}

void Step::choose_part() {
  if (action_.settle.value_or(Duration()) > Duration::zero()) {
    report_.settled =
        visit_.settle(*view_, tabs_before_, {visit_.memory.last_act}, settle_limit(usual_settle));
  }
  if (!action_.reason.empty()) {
    report_.grounding = Grounding::visual;
    report_.reason = action_.reason;
  }
  if (!action_.element.empty()) {
    choose_element();
    part_ = view_->lines_of(*element_);
  }
}

void Step::act() {
  if (!std::exchange(has_acted_, true)) {
    span_.start = browser_.requests().mark();
    visit_.memory.last_act = span_.start;
    if (!visit_.request.stops_page) {
      tab().followers.clear();
    }
    visit_.client.send(ScreenFrame::acting, {});
  }
}

void Step::perform() {
  switch (action_.verb) {
    case BrowserVerb::navigate:
      return navigate();
    case BrowserVerb::back:
    case BrowserVerb::forward:
    case BrowserVerb::reload:
      return move_in_history();
    case BrowserVerb::snapshot:
    case BrowserVerb::screenshot:
      return choose_part();
    case BrowserVerb::click:
      return click_at(choose_and_aim(true));
    case BrowserVerb::hover:
      return send_input({mouse_event("mouseMoved", choose_and_aim(false))});
    case BrowserVerb::drag:
      return drag();
    case BrowserVerb::type_text:
      return type_text();
    case BrowserVerb::press:
      return press();
    case BrowserVerb::select:
      return select();
    case BrowserVerb::upload:
      return upload();
    case BrowserVerb::scroll:
      return scroll();
    case BrowserVerb::wait:
      return wait();
    case BrowserVerb::dialog:
      return answer_dialog();
    case BrowserVerb::tabs:
      return list_tabs();
    case BrowserVerb::open_tab:
    case BrowserVerb::switch_tab:
    case BrowserVerb::close_tab:
    case BrowserVerb::viewport:
      return manage_tabs();
    case BrowserVerb::cookies:
    case BrowserVerb::clear_cookies:
      return list_cookies();
    case BrowserVerb::start_recording:
    case BrowserVerb::stop_recording:
      return manage_recording();
    case BrowserVerb::connect:
    case BrowserVerb::watch:
    case BrowserVerb::take_over:
      throw Obstacle("invalid",
                     "`" + std::string(name_of(action_.verb)) + "` is no step among others");
  }
}

void Step::come_to_rest() {
  const Instant until = has_waited_out_ ? Clock::now() : settle_limit(usual_settle);
  browser_.allow_navigation_until(until);
  if (action_.settle != Duration::zero()) {
    report_.settled = visit_.settle(*view_, tabs_before_, span_, until);
  }
  browser_.allow_navigation_until(action_.snapshot ? browser_.within_time(least_wait_for_snapshot)
                                                   : Instant());
}

void Step::look_after() {
  if (tab().is_closed) {
    notes_.push_back("tab " + tab().name + " has closed");
    report_.changed = true;
    use_tab(browser_.current_tab());
  }
  const bool is_asked_for = action_.snapshot || action_.verb == BrowserVerb::snapshot;
  const bool is_hopeless = !problem_.empty() && !report_.settled;
  if (!is_hopeless && (is_asked_for || !needs_no_page(action_.verb))) {
    try {
      state_ = view_->take_snapshot(PageView::Freshness::anew);
      has_looked_after_ = true;
    } catch (const Obstacle& obstacle) {
      check_guards();
      // Only a step that is there to show the page has failed if it cannot.
      const bool is_passing = obstacle.word() == "dialog" || obstacle.word() == "loading";
      if (!is_passing || action_.verb == BrowserVerb::snapshot) {
        throw;
      }
      if (obstacle.word() == "loading" || !tab().dialog) {
        report_.settled = false;
        notes_.emplace_back(obstacle.what());
      }
    }
  }
  check_guards();
}

}  // namespace provost::browser
