#include "execution/channels/desktop/desktop_driver.h"

#include <malloc.h>

#include "base/codec.h"
#include "execution/channels/desktop/live_desktop.h"
#include "execution/channels/desktop/png_file.h"
#include "execution/channels/desktop/step_report.h"

namespace provost::desktop {
namespace {

class DesktopDriver final : public ScreenDriver {
 public:
  DesktopDriver() {
    display_.bring_up(TimeAllowance(std::chrono::minutes(1)));
    recollection_.known = display_.scene();
  }

  bool answer(const ScreenRequest& request, ScreenClient& client) override {
    if (!request.browser.empty() || request.look) {
      throw Error(ErrorKind::invalid, "a desktop has no page; that takes `kind: browser`");
    }
    const TimeAllowance time(request.timeout, client.departure());
    display_.bring_up(time);
    int screenshots = 0;
    for (const DesktopAction& action : request.desktop) {
      const StepResult result = Step(action, display_, recollection_, client, time).run();
      if (action.verb == DesktopVerb::screenshot || action.screenshot) {
        send_screenshot(result.sight.picture, ++screenshots, client);
      }
      const DesktopReport report =
          report_of(result, recollection_.known, recollection_.keep(result.sight));
      client.send(ScreenFrame::text, account_of(action, result, report));
      client.send(ScreenFrame::desktop, to_json_text(report));
      if (!result.problem.empty()) {
        client.send(ScreenFrame::problem, result.problem + "\n");
        return false;
      }
      recollection_.forget_doubts_outside(result.sight.scene);
      if (!time.caller_has_left()) {
        recollection_.known = result.sight.scene;
      }
    }
    // Pictures are large, and the allocator would keep what the old ones took.
    ::malloc_trim(0);
    return true;
  }

  std::vector<int> watched() const override { return display_.watched(); }
  void attend() override { display_.attend(); }

  LiveView view() override { return live_.view(display_); }
  std::string perform(const Gesture& gesture) override {
    perform_on_desktop(display_, gesture);
    return "";
  }

 private:
  static void send_screenshot(const Picture& picture, int number, ScreenClient& client) {
    const std::string suffix = number == 1 ? "" : "-" + std::to_string(number);
    const std::string bytes = png_of(picture);
    client.send(ScreenFrame::file,
                to_json_text(ScreenFile{.path = "screenshot" + suffix + ".png"}));
    client.send(ScreenFrame::data, bytes);
  }

  Display display_;
  Recollection recollection_;
  LiveDesktop live_;
};

}  // namespace
}  // namespace provost::desktop

namespace provost {

std::unique_ptr<ScreenDriver> make_desktop_driver(const ScreenSetUp& /*set_up*/,
                                                  const std::string& /*lasting_folder*/) {
  return std::make_unique<desktop::DesktopDriver>();
}

}  // namespace provost
