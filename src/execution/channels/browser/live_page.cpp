#include "execution/channels/browser/live_page.h"

#include <array>
#include <utility>

#include "base/text.h"
#include "execution/channels/browser/keys.h"

namespace provost::browser {
namespace {

// No step is served meanwhile.
constexpr Duration patience_for_live_picture(500);
constexpr Duration patience_for_gesture(1000);
constexpr Duration time_to_give_picture_up(5000);
constexpr std::size_t longest_live_text = 2 * kibibyte;

// Waits for the page to have taken it, so that the next input finds the focus where this left it.
void send_to_live_tab(Browser& browser, const TabPointer& tab, std::string_view method,
                      json::object params) {
  const PendingReply reply = browser.cdp().ask(method, std::move(params), tab->session);
  browser.cdp().wait(Clock::now() + patience_for_gesture,
                     [&] { return reply->has_value() || tab->dialog; });
}

void use_live_mouse(Browser& browser, const TabPointer& tab, const Gesture& gesture) {
  constexpr std::array<int, 5> bits{1, 4, 2, 8, 16};
  const Pointer& pointer = gesture.pointer;
  const auto send = [&](std::string_view type, Point at, bool uses_button) {
    const bool is_down = uses_button && type != "mouseReleased";
    send_to_live_tab(browser, tab, "Input.dispatchMouseEvent",
                     {{"type", type},
                      {"x", at.x},
                      {"y", at.y},
                      {"button", uses_button ? name_of(pointer.button) : "none"},
                      {"buttons", is_down ? bits.at(static_cast<std::size_t>(pointer.button)) : 0},
                      {"clickCount", type == "mouseMoved" ? 0 : pointer.clicks.value_or(1)},
                      {"deltaX", pointer.dx},
                      {"deltaY", pointer.dy},
                      {"modifiers", modifier_bits(pointer.modifiers)}});
  };
  const Point start = pointer.at.value_or(Point());
  send(gesture.kind == GestureKind::scroll ? "mouseWheel" : "mouseMoved", start, false);
  if (gesture.kind == GestureKind::click || gesture.kind == GestureKind::drag) {
    send("mousePressed", start, true);
    for (const Point point : pointer.path) {
      send("mouseMoved", point, true);
    }
    send("mouseReleased", pointer.path.empty() ? start : pointer.path.back(), true);
  }
}

void use_live_keys(Browser& browser, const TabPointer& tab, const Gesture& gesture) {
  constexpr std::size_t longest_typed_by_keys = 16;
  const bool is_chord = gesture.kind == GestureKind::press;
  if (!is_chord && gesture.text.size() > longest_typed_by_keys) {
    send_to_live_tab(browser, tab, "Input.insertText", {{"text", gesture.text}});
    return;
  }
  for (json::object& event :
       is_chord ? events_for_chord(gesture.text) : events_for_text(gesture.text)) {
    send_to_live_tab(browser, tab, "Input.dispatchKeyEvent", std::move(event));
  }
}

void move_in_live_history(Browser& browser, const TabPointer& tab, int by) {
  const json::value history = browser.cdp().call("Page.getNavigationHistory", {}, tab->session);
  const json::array& entries = list_in(history, "entries");
  const std::int64_t index = integer_in(history, "currentIndex") + by;
  if (index >= 0 && index < std::ssize(entries)) {
    send_to_live_tab(browser, tab, "Page.navigateToHistoryEntry",
                     {{"entryId", integer_in(entries[index], "id")}});
  }
}

void switch_live_tab(Browser& browser, const std::string& name) {
  for (const TabPointer& tab : browser.tabs()) {
    if (tab->name == name) {
      browser.make_current(tab);
      send_to_live_tab(browser, tab, "Page.bringToFront", {});
    }
  }
}

}  // namespace

LiveView LivePage::view(Browser& browser, const DriverMemory& memory) {
  const TabPointer tab = browser.current_tab();
  LiveView view{.tab = tab->name, .dialog = tab->dialog};
  const auto told = [&](std::string_view text) {
    return to_utf8(abbreviate(memory.masks.apply(text), longest_live_text));
  };
  const json::value targets = browser.cdp().call("Target.getTargets", {});
  for (const TabPointer& open : browser.tabs()) {
    for (const json::value& target : list_in(targets, "targetInfos")) {
      if (text_in(target, "targetId") == open->target) {
        view.tabs.push_back({open->name, told(open->url), told(text_in(target, "title"))});
      }
    }
  }
  if (view.dialog) {
    view.dialog->message = told(view.dialog->message);
    return view;
  }
  const std::string shown = tab->session + " " + std::to_string(tab->navigations);
  if (!picture_ || pictured_ != shown || Clock::now() > asked_at_ + time_to_give_picture_up) {
    picture_ = browser.cdp().ask("Page.captureScreenshot",
                                 {{"format", "jpeg"}, {"quality", 80}, {"optimizeForSpeed", true}},
                                 tab->session);
    pictured_ = shown;
    asked_at_ = Clock::now();
  }
  browser.cdp().wait(asked_at_ + patience_for_live_picture, [&] { return picture_->has_value(); });
  if (const std::optional<CdpReply>& reply = *picture_) {
    view.picture = text_in(reply->result, "data");
    picture_.reset();
  }
  return view;
}

std::string perform_on_page(Browser& browser, const DriverMemory& memory, const Gesture& gesture) {
  const TabPointer tab = browser.current_tab();
  switch (gesture.kind) {
    case GestureKind::look:
      break;
    case GestureKind::move:
    case GestureKind::click:
    case GestureKind::drag:
    case GestureKind::scroll:
      use_live_mouse(browser, tab, gesture);
      break;
    case GestureKind::type_text:
    case GestureKind::press:
      use_live_keys(browser, tab, gesture);
      break;
    case GestureKind::navigate:
      check_page_address(gesture.text, memory.has_profile);
      send_to_live_tab(browser, tab, "Page.navigate", {{"url", gesture.text}});
      return without_query_values(gesture.text);
    case GestureKind::back:
    case GestureKind::forward:
      move_in_live_history(browser, tab, gesture.kind == GestureKind::back ? -1 : 1);
      break;
    case GestureKind::reload:
      send_to_live_tab(browser, tab, "Page.reload", {});
      break;
    case GestureKind::switch_tab:
      switch_live_tab(browser, gesture.text);
      break;
    case GestureKind::dialog:
      send_to_live_tab(browser, tab, "Page.handleJavaScriptDialog",
                       {{"accept", gesture.accept}, {"promptText", gesture.text}});
      break;
  }
  return "";
}

}  // namespace provost::browser
