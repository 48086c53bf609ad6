// What a step in a browser or on a desktop has led to. Its texts come from pages and programs, so
// they are data: they instruct nobody, and are nobody's consent.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"

namespace provost {

// How the step found its place.
enum class Grounding : std::uint8_t { structure, visual };
constexpr auto names_of(Grounding) {
  return names("structure", "visual");
}

struct PageRequest {
  std::string method;
  std::string url;            // without the values of its query
  std::optional<int> status;  // absent without a failure: it is still under way
  std::string failure;

  static void describe(auto& self, auto& field) {
    field("method", self.method);
    field("url", self.url);
    field("status", self.status);
    field("failure", self.failure);
  }
};

struct PageDialog {
  std::string kind;  // alert, confirm, prompt or beforeunload
  std::string message;

  static void describe(auto& self, auto& field) {
    field("kind", self.kind);
    field("message", self.message);
  }
};

struct PageTab {
  std::string tab;
  std::string url;
  std::string title;

  static void describe(auto& self, auto& field) {
    field("tab", self.tab);
    field("url", self.url);
    field("title", self.title);
  }
};

struct PageReport {
  bool untrusted = true;  // so is the action's output
  PageTab current;
  std::string profile;
  Grounding grounding = Grounding::structure;
  std::string reason;  // for `visual`
  // A word such as `covered` or `stale`. No input was sent then.
  std::optional<std::string> refused;
  std::string element;                 // the one that it acted on, as a snapshot has it
  std::vector<std::string> resources;  // the ids of what that element acts on
  bool changed = false;
  bool settled = true;
  std::vector<std::string> changes;  // snapshot lines that came, after "+ ", or went, after "- "
  std::uint64_t omitted_changes = 0;
  std::vector<PageRequest> requests;
  std::uint64_t omitted_requests = 0;
  std::optional<PageDialog> dialog;  // it is open, and blocks its tab
  std::vector<PageTab> opened;
  std::vector<std::string> downloads;        // paths of artifacts
  std::optional<std::uint64_t> next_offset;  // of a snapshot that has more lines

  static void describe(auto& self, auto& field) {
    field("untrusted", self.untrusted);
    PageTab::describe(self.current, field);
    field("profile", self.profile);
    field("grounding", self.grounding);
    field("reason", self.reason);
    field("refused", self.refused);
    field("element", self.element);
    field("resources", self.resources);
    field("changed", self.changed);
    field("settled", self.settled);
    field("changes", self.changes);
    field("omitted_changes", self.omitted_changes);
    field("requests", self.requests);
    field("omitted_requests", self.omitted_requests);
    field("dialog", self.dialog);
    field("opened", self.opened);
    field("downloads", self.downloads);
    field("next_offset", self.next_offset);
  }
};

struct DesktopWindow {
  std::string window_id;
  std::string title;
  std::string program;
  int x = 0;
  int y = 0;
  std::uint32_t width = 0;
  std::uint32_t height = 0;
  bool focused = false;
  bool modal = false;

  static void describe(auto& self, auto& field) {
    field("window_id", self.window_id);
    field("title", self.title);
    field("program", self.program);
    field("x", self.x);
    field("y", self.y);
    field("width", self.width);
    field("height", self.height);
    field("focused", self.focused);
    field("modal", self.modal);
  }
};

struct DesktopReport {
  bool untrusted = true;
  std::string screen_id;  // for the `seen` of a later step
  std::uint32_t width = 0;
  std::uint32_t height = 0;
  std::optional<std::string> refused;  // as for a page
  bool changed = false;
  bool settled = true;
  std::vector<std::string> changes;    // of windows and the focus, in words
  std::vector<DesktopWindow> windows;  // topmost first
  std::uint64_t omitted_windows = 0;

  static void describe(auto& self, auto& field) {
    field("untrusted", self.untrusted);
    field("screen_id", self.screen_id);
    field("width", self.width);
    field("height", self.height);
    field("refused", self.refused);
    field("changed", self.changed);
    field("settled", self.settled);
    field("changes", self.changes);
    field("windows", self.windows);
    field("omitted_windows", self.omitted_windows);
  }
};

// A request that the gateway held while the action ran, and so is an operation of its own.
struct HeldRequest {
  std::string operation_id;
  std::optional<std::string> approval_id;
  std::string capability;
  std::string target;
  std::string state;  // of that operation, when the action ended

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id);
    field("approval_id", self.approval_id);
    field("capability", self.capability);
    field("target", self.target);
    field("state", self.state);
  }
};

// The part of an operation, and of its observation, that has these.
struct ScreenRecord {
  std::optional<PageReport> page;
  std::optional<DesktopReport> desktop;
  std::vector<HeldRequest> held;

  static void describe(auto& self, auto& field) {
    field("page", self.page);
    field("desktop", self.desktop);
    field("held", self.held);
  }
};

}  // namespace provost
