#include "execution/channels/browser/browser_driver.h"

#include "base/codec.h"
#include "execution/channels/browser/cdp_endpoint/cdp_endpoint.h"
#include "execution/channels/browser/live_page.h"
#include "execution/channels/browser/look.h"
#include "execution/channels/browser/page_stop.h"
#include "execution/channels/browser/step.h"
#include "execution/channels/browser/storage/profile_keeper.h"

namespace provost::browser {
namespace {

// Of a request's time, what is kept for the report when a page uses up the rest.
constexpr Duration time_to_report{1500};

class BrowserDriver : public ScreenDriver {
 public:
  BrowserDriver(const ScreenSetUp& set_up, const std::string& lasting_folder)
      : memory_{set_up.has_profile, !set_up.start.empty(), ReferenceCounter(lasting_folder)} {
    if (set_up.has_profile) {
      profile_.emplace(set_up.state);
    }
    start();
  }

  bool answer(const ScreenRequest& request, ScreenClient& client) override {
    const Duration timeout = request.timeout > Duration::zero() ? request.timeout : usual_long_wait;
    const Instant deadline = Clock::now() + timeout;
    attend();
    if (!browser_) {
      start();
    }
    browser_->cdp().limit(deadline, client.departure());
    browser_->stop_waiting_at(deadline - std::min(time_to_report, timeout / 3));
    Visit visit{*browser_, memory_, request, client};
    bool is_done = false;
    try {
      // Chromium or the driver may have been started again since the client was there.
      memory_.has_had_client = memory_.has_had_client || request.closes_cookies;
      if (request.closes_cookies && browser_->shield() == nullptr) {
        browser_->raise_shield().close_cookies();
      }
      is_done = request.stops_page ? stop_page(visit) : take_steps(visit);
    } catch (const Error& error) {
      client.send(ScreenFrame::problem, memory_.masks.apply_to_lines(error.what()) + "\n");
    }
    browser_->cdp().limit(Instant::max(), -1);
    if (profile_) {
      profile_->save(request, client);
    }
    return is_done;
  }

  std::vector<int> watched() const override {
    if (endpoint_) {
      return {browser_->cdp().descriptor(), endpoint_->descriptor()};
    }
    return browser_ ? std::vector{browser_->cdp().descriptor()} : std::vector<int>();
  }

  void attend() override {
    if (!browser_) {
      return;
    }
    browser_->cdp().pump();
    if (endpoint_) {
      endpoint_->attend();
    }
    if (browser_->cdp().is_closed()) {
      stop();
      memory_.crash = "Chromium had crashed and was started again; its tabs are gone";
    }
  }

  LiveView view() override { return live_.view(browser_for_person(), memory_); }
  std::string perform(const Gesture& gesture) override {
    return perform_on_page(browser_for_person(), memory_, gesture);
  }

  void attach(Descriptor& socket, Duration timeout) override {
    if (memory_.has_typed_exposed_secret) {
      throw Error(
          "a secret's real value was typed into this browser, and a CDP client's scripts could "
          "read it; use a new environment");
    }
    attend();
    if (!browser_) {
      start();
    }
    if (!endpoint_) {
      endpoint_.emplace(*browser_, memory_.has_profile);
    }
    browser_->cdp().limit(Clock::now() + timeout, -1);
    memory_.has_had_client = true;
    // Playwright expects a page.
    browser_->stop_waiting_at(Clock::now() + timeout);
    browser_->current_tab();
    endpoint_->attach(socket);
  }

  std::vector<Descriptor> take_detached() override {
    return endpoint_ ? endpoint_->take_detached() : std::vector<Descriptor>();
  }

 private:
  Browser& browser_for_person() {
    attend();
    if (!browser_) {
      start();
    }
    const Instant deadline = Clock::now() + usual_long_wait;
    browser_->cdp().limit(deadline, -1);
    browser_->stop_waiting_at(deadline);
    return *browser_;
  }

  void start() {
    auto started = std::make_unique<Browser>(memory_.viewport, memory_.tabs_named);
    if (profile_) {
      profile_->load(*started);
    }
    browser_ = std::move(started);
    memory_.last_act = 0;
  }

  void stop() {
    if (profile_) {
      profile_->unload();
    }
    endpoint_.reset();
    browser_.reset();
  }

  static bool take_steps(Visit& visit) {
    for (const BrowserAction& action : visit.request.browser) {
      if (!Step(visit, action).run()) {
        return false;
      }
    }
    if (visit.request.look) {
      visit.client.send(ScreenFrame::finding,
                        to_json_text(look_at_page(visit, *visit.request.look)));
    }
    return true;
  }

  DriverMemory memory_;
  std::unique_ptr<Browser> browser_;  // null from a crash to the next request
  std::optional<ProfileKeeper> profile_;
  std::optional<CdpEndpoint> endpoint_;
  LivePage live_;
};

}  // namespace
}  // namespace provost::browser

std::unique_ptr<provost::ScreenDriver> provost::make_browser_driver(
    const ScreenSetUp& set_up, const std::string& lasting_folder) {
  return std::make_unique<browser::BrowserDriver>(set_up, lasting_folder);
}
