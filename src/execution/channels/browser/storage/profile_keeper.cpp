#include "execution/channels/browser/storage/profile_keeper.h"

#include <algorithm>

#include "base/text.h"
#include "execution/channels/browser/browser.h"
#include "execution/channels/browser/storage/cookie_jar.h"

namespace provost::browser {
namespace {

constexpr Duration time_to_load_origin{30'000};
// The daemon waits 5 s beyond a request's timeout.
constexpr Duration time_to_save{4000};
constexpr Duration time_to_confirm{500};
// A dialog stops all pages of its process.
constexpr Duration time_to_save_beside_dialog{300};

// Each is a process. Beyond the first number, those of origins that no tab has are closed.
constexpr std::size_t usual_origin_pages = 4;
constexpr std::size_t most_origin_pages = 16;
constexpr std::size_t most_wanted_origins = 256;

}  // namespace

ProfileKeeper::ProfileKeeper(std::string_view state)
    : state_(read_profile_state(state)), scope_(state_.hosts) {
  scope_.confine(state_);
}

void ProfileKeeper::load(Browser& browser) {
  not_loaded_.clear();
  browser.cdp().limit(Clock::now() + time_to_load_origin, -1);
  if (const std::size_t refused = fill_cookie_jar(browser, state_.cookies); refused > 0) {
    problems_.push_back("Chromium did not take " + count_of(refused, "cookie") + " of the profile");
  }
  // As Chromium has them, so that no rounding counts as a change.
  state_.cookies = read_cookie_jar(browser);
  for (const StoredOrigin& stored : state_.origins) {
    load_origin(browser, stored);
  }
  stores_ = {};
  stores_.require_unchanged(browser.cdp());
  browser.cdp().limit(Instant::max(), -1);
  browser_ = &browser;
  if (!state_.lease_id.empty()) {
    subscription_ = browser.cdp().listen([this](const CdpEvent& event) { note(event); });
  }
}

void ProfileKeeper::load_origin(Browser& browser, const StoredOrigin& stored) {
  Cdp& cdp = browser.cdp();
  cdp.limit(Clock::now() + time_to_load_origin, -1);
  OriginPage page(cdp, browser.context(), stored.origin);
  const auto is_at_rest = [&] { return !page.is_busy(); };
  cdp.wait(Instant::max(), is_at_rest);
  if (!page.has_failed()) {
    page.write(stored);
    cdp.wait(Instant::max(), is_at_rest);
  }
  if (page.has_failed()) {
    not_loaded_.insert(stored.origin);
    problems_.push_back("the profile's storage of " + stored.origin +
                        " could not be loaded; it stays as it was saved");
  }
}

void ProfileKeeper::unload() {
  subscription_.reset();
  pages_.clear();
  wanted_.clear();
  browser_ = nullptr;
}

void ProfileKeeper::note(const CdpEvent& event) {
  if (event.method == "Runtime.executionContextCreated") {
    want(text_in(member(event.params, "context"), "origin"));
  }
}

void ProfileKeeper::want(const std::string& origin) {
  if (wanted_.size() < most_wanted_origins && scope_.has_origin(origin) &&
      !not_loaded_.contains(origin)) {
    wanted_.insert(origin);
  }
}

void ProfileKeeper::save(const ScreenRequest& request, ScreenClient& client) {
  const bool may_save = request.profile_revision && !state_.lease_id.empty();
  if (may_save && browser_ != nullptr && !browser_->cdp().is_closed()) {
    const bool has_dialog = std::ranges::any_of(
        browser_->tabs(), [](const TabPointer& tab) { return tab->dialog.has_value(); });
    const Instant start = Clock::now();
    browser_->cdp().limit(start + time_to_save + time_to_confirm, -1);
    try {
      read_cookies();
      read_origins(start + (has_dialog ? time_to_save_beside_dialog : time_to_save));
    } catch (const Error& error) {
      problems_.push_back(std::string("the profile's latest state could not be read: ") +
                          error.what());
    }
    browser_->cdp().limit(Instant::max(), -1);
  }
  if (may_save && std::exchange(has_changed_, false)) {
    state_.revision = std::max(state_.revision, *request.profile_revision) + 1;
  }
  if (may_save && state_.revision > *request.profile_revision) {
    send_state(client);
  }
  for (const std::string& problem : std::exchange(problems_, {})) {
    client.send(ScreenFrame::problem, printable(problem) + "\n");
  }
}

void ProfileKeeper::read_cookies() {
  ProfileState present{.cookies = read_cookie_jar(*browser_), .left_out = state_.left_out};
  scope_.confine(present);
  if (present.cookies != state_.cookies || present.left_out != state_.left_out) {
    stores_.require_unchanged(browser_->cdp());
    state_.cookies = std::move(present.cookies);
    state_.left_out = std::move(present.left_out);
    has_changed_ = true;
  }
}

void ProfileKeeper::open_wanted_pages() {
  for (const TabPointer& tab : browser_->tabs()) {
    for (const auto& [id, frame] : tab->frames) {
      want(frame.origin);
    }
  }
  std::erase_if(pages_, [](const auto& item) { return item.second.has_failed(); });
  for (const std::string& origin : wanted_) {
    if (pages_.size() < most_origin_pages) {
      pages_.try_emplace(origin, browser_->cdp(), browser_->context(), origin);
    }
  }
}

void ProfileKeeper::read_origins(Instant until) {
  // One that did not answer the last time is not waited for again.
  std::set<std::string> stuck;
  for (const auto& [origin, page] : pages_) {
    if (page.is_busy()) {
      stuck.insert(origin);
    }
  }
  open_wanted_pages();
  const auto await_pages = [&] {
    browser_->cdp().wait(until, [&] {
      return std::ranges::all_of(pages_, [&](const auto& item) {
        return !item.second.is_busy() || stuck.contains(item.first);
      });
    });
  };
  await_pages();
  const std::set<std::string> recent = std::exchange(wanted_, {});
  std::set<std::string> unread = recent;
  std::set<std::string> asked;
  for (auto& [origin, page] : pages_) {
    if (!page.is_busy() && !page.has_failed()) {
      take_findings(origin, page);
      const auto stored = std::ranges::find(state_.origins, origin, &StoredOrigin::origin);
      page.read(stored == state_.origins.end() ? std::string_view() : stored->indexed_db);
      asked.insert(origin);
    }
  }
  await_pages();
  for (auto& [origin, page] : pages_) {
    take_findings(origin, page);
    if (asked.contains(origin) && !page.is_busy() && !page.has_failed()) {
      unread.erase(origin);
    }
  }
  close_spare_pages(recent);
  if (!unread.empty()) {
    problems_.push_back("the storage of " + *unread.begin() +
                        " could not be read now, so the profile has it as it was");
    wanted_.merge(unread);
  }
}

void ProfileKeeper::close_spare_pages(const std::set<std::string>& recent) {
  for (auto page = pages_.begin(); page != pages_.end() && pages_.size() > usual_origin_pages;) {
    const bool is_spare = !recent.contains(page->first) && !page->second.is_busy();
    page = is_spare ? pages_.erase(page) : std::next(page);
  }
}

void ProfileKeeper::take_findings(const std::string& origin, OriginPage& page) {
  if (!page.has_news()) {
    return;
  }
  stores_.require_unchanged(browser_->cdp());
  const auto stored = std::ranges::find(state_.origins, origin, &StoredOrigin::origin);
  const StoredOrigin before = stored == state_.origins.end() ? StoredOrigin{origin} : *stored;
  StoredOrigin present = before;
  for (const std::string& problem : page.update(present)) {
    problems_.push_back(
        ("a database of " + origin).append(" is not saved in the profile: ").append(problem));
  }
  if (present != before) {
    std::erase(state_.origins, before);
    if (present != StoredOrigin{origin}) {
      state_.origins.push_back(std::move(present));
    }
    has_changed_ = true;
  }
}

void ProfileKeeper::send_state(ScreenClient& client) {
  const std::string text = write_profile_state(state_);
  if (text.size() > largest_profile_state) {
    problems_.push_back("the profile was not saved: its state is over " +
                        format_size(largest_profile_state));
  } else {
    client.send(ScreenFrame::state, text);
  }
}

}  // namespace provost::browser
