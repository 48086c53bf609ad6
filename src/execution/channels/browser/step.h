// One step: it looks at the tab, checks its element, acts, lets the page come to rest and reports.
// Whatever can refuse it comes before act(), and whatever can have an effect after.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "execution/channels/browser/keys.h"
#include "execution/channels/browser/visit.h"

namespace provost::browser {

class Step {
 public:
  Step(Visit& visit, const BrowserAction& action);

  // Sends its account and its report. Whether it was done; if not, it has sent the problem too.
  bool run();

 private:
  struct Spot {
    double x = 0;
    double y = 0;
  };
  struct InputEvent {
    std::string_view method;
    json::object params;
  };
  using InputEvents = std::vector<InputEvent>;

  // step.cpp
  Tab& tab() { return view_->tab(); }
  void use_tab(const TabPointer& tab);
  void choose_tab();
  void perform();
  void look_before();
  void choose_part();
  void act();
  void come_to_rest();
  void look_after();
  void attempt(void (Step::*part)());
  Instant settle_limit(Duration usual) const;

  // step_report.cpp
  void report_requests();
  void report_changes();
  void take_pictures();
  std::string account() const;
  void send_report();

  // step_tabs.cpp
  void navigate();
  void move_in_history();
  void end_endless_script();
  void wait();
  bool is_wait_over();
  void answer_dialog();
  void list_tabs();
  void manage_tabs();
  void list_cookies();
  void manage_recording();

  // step_aim.cpp
  FoundElement find_one(const Locator& locator, int slot);
  void take_element(FoundElement element);
  void choose_element();
  Spot aim(const FoundElement& element, int slot, bool needs_enabled);
  Spot choose_and_aim(bool needs_enabled);
  Spot aim_at_point(Point point);
  void send_input(InputEvents events);
  void send_guarded(InputEvents events);
  void check_guards();

  // step_input.cpp
  InputEvent mouse_event(std::string_view type, Spot spot, int count = 0) const;
  void click_at(Spot spot);
  void drag();
  void scroll();
  void press();
  void type_text();
  void type_secret(bool takes_secret);
  void select();
  void upload();
  json::array files_to_upload();

  Visit& visit_;
  Browser& browser_;
  const BrowserAction& action_;
  std::optional<PageView> view_;
  std::optional<FoundElement> element_;
  PageReport report_;
  std::string problem_;
  std::vector<std::string> notes_;   // each is a line of the account
  std::string listing_;              // of tabs or cookies
  std::optional<std::string> part_;  // the lines of the one element that is to be shown
  bool has_acted_ = false;
  bool has_waited_out_ = false;  // its time to settle
  bool has_looked_after_ = false;
  std::vector<std::pair<DocumentPointer, PendingReply>> guards_;

  // As it was before.
  std::vector<TabPointer> tabs_before_;
  RequestLog::Span span_;
  std::string lines_before_;
  std::string world_before_;
  std::uint64_t navigations_before_ = 0;
  std::uint64_t downloads_before_ = 0;
  std::optional<PageState> state_before_;
  std::string canvas_before_;
  PageState state_;
};

}  // namespace provost::browser
