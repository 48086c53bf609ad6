#include "harness/screen/held_step.h"

#include <poll.h>

#include <algorithm>
#include <future>
#include <thread>

#include "base/log.h"
#include "base/text.h"
#include "harness/observe.h"
#include "harness/services.h"

namespace provost {
namespace {

using HeldEntry = HeldRequests::Entry;

// For a request that the page has started to reach the gateway.
constexpr Duration time_to_reach_gateway = std::chrono::seconds(2);
constexpr Duration time_to_show_reply = std::chrono::seconds(10);
constexpr Duration time_to_leave_page = std::chrono::seconds(5);
constexpr std::size_t longest_deferred_text = 16 * mebibyte;

bool is_undecided(const HeldEntry& entry) {
  return entry.is_asked_about && entry.is_open();
}

// Any page may report to its server as it loads, and that is not what such a step is for.
bool is_input(BrowserVerb verb) {
  return (verb >= BrowserVerb::click && verb <= BrowserVerb::upload &&
          verb != BrowserVerb::hover) ||
         verb == BrowserVerb::dialog;
}

bool may_start_scripts(BrowserVerb verb) {
  using enum BrowserVerb;
  return is_input(verb) || verb == navigate || verb == back || verb == forward || verb == reload ||
         verb == open_tab;
}

bool has_gone_well(const Operation& request) {
  return request.state == OperationState::completed && request.verdict != Verdict::failed;
}

template <class Item>
void put_before(std::vector<Item>& earlier, std::vector<Item>& later) {
  later.insert(later.begin(), std::make_move_iterator(earlier.begin()),
               std::make_move_iterator(earlier.end()));
}

void carry_over(PageReport earlier, PageReport& later) {
  later.grounding = earlier.grounding;
  later.reason = std::move(earlier.reason);
  later.element = std::move(earlier.element);
  later.resources = std::move(earlier.resources);
  later.changed = later.changed || earlier.changed;
  later.omitted_changes += earlier.omitted_changes;
  std::erase_if(earlier.requests, [&](const PageRequest& one) {
    return std::ranges::any_of(later.requests, [&](const PageRequest& other) {
      return one.method == other.method && one.url == other.url;
    });
  });
  put_before(earlier.changes, later.changes);
  put_before(earlier.requests, later.requests);
  put_before(earlier.opened, later.opened);
  put_before(earlier.downloads, later.downloads);
}

void carry_over(ScreenOutcome earlier, ScreenOutcome& later) {
  std::vector<PageReport>& pages = later.answer.pages;
  if (pages.empty()) {
    pages = std::move(earlier.answer.pages);
  } else if (!earlier.answer.pages.empty()) {
    carry_over(std::move(earlier.answer.pages.back()), pages.back());
  }
  std::erase_if(earlier.answer.files,
                [](const auto& one) { return one.file.kind == ScreenFileKind::screenshot; });
  put_before(earlier.answer.files, later.answer.files);
  later.answer.has_acted = later.answer.has_acted || earlier.answer.has_acted;
  later.ending.usage.wall_ms += earlier.ending.usage.wall_ms;
}

// An account tells only what has changed since the last look. Its own lines come first.
void add_earlier_changes(const std::vector<std::string>& changes, std::string& account) {
  std::size_t place = 0;
  while (account.compare(place, 1, "#") == 0) {
    place = std::min(account.find('\n', place), account.size() - 1) + 1;
  }
  if (!changes.empty()) {
    account.insert(place, join(changes, "\n") + "\n");
  }
}

// What a step has set going in a page ends only with that page.
void leave_page(const ScreenStep& step, const ScreenSession& session, const BrowserAction& action,
                const ScreenOutcome& outcome, const CommandLinks& links) {
  const EnvironmentRecord& environment = step.venue.record();
  if (!outcome.answer.has_acted || environment.purpose != Purpose::living ||
      !may_start_scripts(action.verb)) {
    return;
  }
  // The venue's record is as of the step's start, and a frozen driver would keep the cancel
  // waiting.
  const std::optional<EnvironmentRecord> present =
      step.services.environments.find(environment.tenant, environment.environment_id);
  if (!present || present->state != EnvironmentState::ready) {
    return;
  }
  const std::vector<PageReport>& pages = outcome.answer.pages;
  BrowserAction leaving{.verb = BrowserVerb::navigate};
  leaving.url = "about:blank";
  leaving.settle = Duration();  // other tabs may never come to rest
  leaving.tab = !pages.empty()                         ? pages.back().current.tab
                : action.verb == BrowserVerb::open_tab ? ""
                                                       : action.tab;
  bool is_left = false;
  try {
    is_left = session
                  .ask({.browser = {leaving}, .timeout = time_to_leave_page, .stops_page = true},
                       {.output = [](Stream, std::string_view) {}})
                  .ending.succeeded();
  } catch (const Error& error) {
    log_line("cannot leave the page of " + step.operation.operation_id + ": " + error.what());
  }
  links.output(Stream::standard_error, is_left ? "its tab is blank now, so that the page stops\n"
                                               : "its page could not be left, and may go on\n");
}

class HeldStep {
 public:
  HeldStep(const ScreenStep& step, const ScreenSession& session, const BrowserAction& action,
           const CommandLinks& links)
      : step_(step), session_(session), action_(action), links_(links) {}
  HeldStep(const HeldStep&) = delete;
  HeldStep& operator=(const HeldStep&) = delete;
  ~HeldStep() { step_.live.await_approval(std::nullopt); }

  ScreenOutcome take() {
    if (!action_.only_looks()) {
      step_.held.claim();
    }
    if (action_.verb == BrowserVerb::wait && action_.url.empty() && !action_.text &&
        action_.element.empty()) {
      step_.held.add_open_ones();
      await_decisions();
    }
    ScreenOutcome outcome = ask(action_);
    while (is_left_waiting(outcome) && await_decisions() && !was_withdrawn()) {
      const bool is_last_look = was_turned_down();
      ScreenOutcome later = ask(look_after(outcome));
      if (!action_.snapshot) {
        add_earlier_changes(outcome.answer.pages.back().changes, text_);
      }
      carry_over(std::move(outcome), later);
      outcome = std::move(later);
      if (is_last_look) {
        break;
      }
    }
    links_.output(Stream::standard_output, text_);
    if (step_.live.interrupts().asked_to_end()) {
      // Before the withdrawal, after which the page's script would go on to its next request.
      if (!outcome.ending.succeeded() || has_undecided()) {
        leave_page(step_, session_, action_, outcome, links_);
      }
      give_up(outcome.ending);
    } else if (outcome.ending.succeeded()) {
      weigh_requests(outcome.ending);
    }
    return outcome;
  }

 private:
  const std::string& tenant() const { return step_.operation.caller.tenant; }

  bool has_undecided() const { return std::ranges::any_of(step_.held.entries(), is_undecided); }

  std::vector<Operation> records() const {
    std::vector<Operation> found;
    for (const HeldEntry& entry : step_.held.entries()) {
      if (auto request = step_.services.ledger.find(tenant(), entry.operation_id)) {
        found.push_back(std::move(*request));
      }
    }
    return found;
  }

  bool was_withdrawn() const {
    return std::ranges::count(records(), OperationState::cancelled, &Operation::state) > 0;
  }

  // That settles the step. A page which tries again after each no would keep it for ever.
  bool was_turned_down() const {
    return std::ranges::any_of(records(), [](const Operation& request) {
      return request.approval_id && request.state == OperationState::denied;
    });
  }

  // On a thread of its own, so that an approval is announced while the driver still waits for the
  // page. Only the last answer's text is true in the end.
  ScreenOutcome ask(const BrowserAction& action) {
    text_.clear();
    const auto defer = [this](Stream stream, std::string_view bytes) {
      if (stream != Stream::standard_output) {
        links_.output(stream, bytes);
      } else if (text_ += bytes; text_.size() > longest_deferred_text) {
        links_.output(stream, std::exchange(text_, {}));
      }
    };
    const Wakeup answered;
    std::packaged_task<ScreenOutcome()> task([&] {
      return session_.ask({.browser = {action}, .timeout = step_.plan.timeout},
                          {.output = defer, .interrupts = links_.interrupts});
    });
    std::future<ScreenOutcome> answer = task.get_future();
    const std::jthread asking([&] {
      task();
      answered.wake();
    });
    attend(answered, [&] { return wait_readable(answered.descriptor(), {}); });
    return answer.get();
  }

  // Keeps the step's callers told until `is_over`, which `news` makes it ask again.
  void attend(const Wakeup& news, const std::function<bool()>& is_over) {
    while (true) {
      std::vector<std::shared_ptr<const Wakeup>> changes{step_.held.arrivals()};
      for (const HeldEntry& entry : step_.held.entries()) {
        if (is_undecided(entry)) {
          changes.push_back(entry.live->watch());
        }
      }
      announce();
      if (is_over()) {
        return;
      }
      std::vector<pollfd> watched{{news.descriptor(), POLLIN, 0}};
      for (const std::shared_ptr<const Wakeup>& change : changes) {
        watched.push_back({change->descriptor(), POLLIN, 0});
      }
      poll(watched.data(), watched.size(), -1);
    }
  }

  // Whoever is told of an approval finds it in the record, and nobody is told of a decided one.
  void announce() {
    std::optional<std::string> awaited;
    for (const HeldEntry& entry : step_.held.entries()) {
      awaited = !awaited && is_undecided(entry) ? entry.live->progress().approval_id : awaited;
    }
    if (awaited == announced_) {
      return;
    }
    step_.live.await_approval(std::nullopt);
    step_.operation.screen.held = list_held(step_.services, tenant(), step_.held);
    step_.record_progress();
    step_.live.await_approval(announced_ = std::move(awaited));
  }

  // False if the step was asked to end first.
  bool await_decisions() {
    Interrupts& interrupts = step_.live.interrupts();
    attend(interrupts.wakeup(), [&] {
      interrupts.wakeup().clear();
      return interrupts.asked_to_end() || !has_undecided() || was_turned_down();
    });
    return !interrupts.asked_to_end();
  }

  std::size_t count_guarded_writes(const PageReport& page) const {
    const auto edition = step_.services.policy.edition();
    return std::ranges::count_if(page.requests, [&](const PageRequest& request) {
      const std::size_t scheme = request.url.find("://");
      return !request.status && request.failure.empty() && request.method != "GET" &&
             scheme != std::string::npos &&
             std::ranges::any_of(edition->guarded_hosts(tenant()), [&](const GuardedHost& one) {
               return one.is_strict && request.url.substr(scheme + 3).starts_with(one.host.text);
             });
    });
  }

  // Whether the answer shows the page before the reply to a request that was asked about.
  bool is_left_waiting(const ScreenOutcome& outcome) {
    const bool is_at_timeout = outcome.ending.reason == EndReason::timeout;
    if (outcome.is_in_doubt || outcome.answer.pages.empty() ||
        !(outcome.ending.succeeded() || is_at_timeout) ||
        step_.venue.record().purpose != Purpose::living) {
      return false;
    }
    const PageReport& page = outcome.answer.pages.back();
    const std::shared_ptr<const Wakeup> arrival = step_.held.arrivals();
    if (step_.held.entries().empty() && count_guarded_writes(page) > 0) {
      wait_readable(arrival->descriptor(), time_to_reach_gateway);
    }
    const std::vector<HeldEntry> entries = step_.held.entries();
    const auto asked = std::ranges::count(entries, true, &HeldEntry::is_asked_about);
    const bool has_new = std::exchange(asked_before_, asked) < asked;
    return has_undecided() || (has_new && !page.settled && !is_at_timeout);
  }

  BrowserAction look_after(const ScreenOutcome& outcome) const {
    if (action_.verb == BrowserVerb::wait) {
      return action_;
    }
    return {.verb = BrowserVerb::wait,
            .tab = outcome.answer.pages.back().current.tab,
            .snapshot = action_.snapshot,
            .find = action_.find,
            .offset = action_.offset,
            .budget = action_.budget,
            .screenshot = action_.screenshot,
            .full_page = action_.full_page,
            .settle = std::max(action_.settle.value_or(Duration()), time_to_show_reply)};
  }

  void give_up(Ending& ending) const {
    for (const HeldEntry& entry : step_.held.entries()) {
      if (is_undecided(entry) && !action_.only_looks()) {
        entry.withdraw("the step that caused it, " + step_.operation.operation_id +
                       ", was cancelled");
      }
    }
    if (std::ranges::any_of(step_.held.entries(), &HeldEntry::is_asked_about)) {
      ending = {.reason = EndReason::cancelled, .usage = ending.usage};
    }
  }

  void weigh_requests(Ending& ending) const {
    const std::vector<Operation> requests = records();
    const bool is_all_in_vain =
        is_input(action_.verb) && std::ranges::all_of(requests, [](const Operation& request) {
          return request.state == OperationState::denied;
        });
    // A fresh browser has ended by now, so what it left waiting will never be sent.
    const bool lives_on = step_.venue.record().purpose == Purpose::living;
    for (const Operation& request : requests) {
      const bool was_asked_about =
          request.approval_id && !request.duplicate_of &&
          (request.state != OperationState::awaiting_approval || !lives_on);
      if (is_all_in_vain || (was_asked_about && !has_gone_well(request))) {
        ending.exit_code = screen_not_done;
        links_.output(Stream::standard_error,
                      "its request " + request.operation_id + ": " + summarize(request) + "\n");
      }
    }
  }

  const ScreenStep& step_;
  const ScreenSession& session_;
  const BrowserAction& action_;
  const CommandLinks& links_;
  std::string text_;
  std::optional<std::string> announced_;
  std::ptrdiff_t asked_before_ = 0;
};

}  // namespace

std::vector<HeldRequest> list_held(Services& services, const std::string& tenant,
                                   const HeldRequests::Watch& watch) {
  std::vector<HeldRequest> held;
  for (const HeldEntry& entry : watch.entries()) {
    if (const std::optional<Operation> request = services.ledger.find(tenant, entry.operation_id)) {
      held.push_back({request->operation_id, request->approval_id,
                      request->proposal.call()->capability, request->target,
                      std::string(name_of(request->state))});
    }
  }
  return held;
}

ScreenOutcome ask_through_approvals(const ScreenStep& step, const ScreenSession& session,
                                    const BrowserAction& action, const CommandLinks& links) {
  const bool may_be_held =
      (!action.only_looks() || action.verb == BrowserVerb::wait) &&
      !step.services.policy.edition()->guarded_hosts(step.operation.caller.tenant).empty();
  if (may_be_held) {
    return HeldStep(step, session, action, links).take();
  }
  ScreenOutcome outcome = session.ask({.browser = {action}, .timeout = step.plan.timeout}, links);
  if (step.live.interrupts().asked_to_end() && !outcome.ending.succeeded()) {
    leave_page(step, session, action, outcome, links);
  }
  return outcome;
}

}  // namespace provost
