#include "execution/channels/desktop/step_report.h"

#include <fmt/format.h>

#include "base/text.h"

namespace provost::desktop {
namespace {

constexpr std::size_t most_windows_reported = 32;
constexpr std::size_t most_changes_reported = 16;

std::string line_of_window(const Window& window, const Scene& scene) {
  std::string line = fmt::format("{} {} at {},{}", name_of_window(&window), size_text(window.area),
                                 window.area.left, window.area.top);
  line += window.id == scene.focus ? ", focused" : "";
  line += window.is_shown ? "" : ", minimised";
  line += scene.blocker_of(window) != nullptr ? ", blocked" : "";
  return line + "\n";
}

}  // namespace

DesktopReport report_of(const StepResult& result, const Scene& known, std::string screen_id) {
  const Scene& scene = result.sight.scene;
  DesktopReport report{.screen_id = std::move(screen_id),
                       .width = static_cast<std::uint32_t>(result.sight.picture.width()),
                       .height = static_cast<std::uint32_t>(result.sight.picture.height()),
                       .refused = result.refused,
                       .changed = result.changed,
                       .settled = result.settled,
                       .changes = changes_between(known, scene),
                       .omitted_windows = scene.unread_windows};
  if (const std::size_t count = report.changes.size(); count > most_changes_reported) {
    report.changes.resize(most_changes_reported);
    report.changes.push_back("and " + count_of(count - most_changes_reported, "other change"));
  }
  for (const Window& window : scene.windows) {
    if (report.windows.size() == most_windows_reported) {
      ++report.omitted_windows;
      continue;
    }
    report.windows.push_back({.window_id = id_text(window.id),
                              .title = window.title,
                              .program = window.program,
                              .x = window.area.left,
                              .y = window.area.top,
                              .width = static_cast<std::uint32_t>(window.area.width()),
                              .height = static_cast<std::uint32_t>(window.area.height()),
                              .focused = window.id == scene.focus,
                              .modal = window.is_modal});
  }
  return report;
}

std::string account_of(const DesktopAction& action, const StepResult& result,
                       const DesktopReport& report) {
  std::string text = result.account.empty() ? "" : result.account + "\n";
  if (action.verb == DesktopVerb::windows || action.verb == DesktopVerb::screenshot) {
    const Scene& scene = result.sight.scene;
    if (!report.changes.empty() && report.changes.front() == restart_in_words) {
      text += report.changes.front() + "\n";
    }
    for (std::size_t index = 0; index < report.windows.size(); ++index) {
      text += line_of_window(scene.windows[index], scene);
    }
    if (report.omitted_windows > 0) {
      text += "and " + count_of(report.omitted_windows, "other window") + "\n";
    }
  } else {
    for (const std::string& change : report.changes) {
      text += change + "\n";
    }
  }
  text += fmt::format("screen {}, {}x{}", report.screen_id, report.width, report.height);
  text += action.only_looks() || result.refused || report.changed ? "" : ", unchanged";
  return text + (report.settled ? "\n" : ", not at rest\n");
}

}  // namespace provost::desktop
