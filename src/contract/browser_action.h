// One step in a browser.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"
#include "contract/pointer.h"

namespace provost {

// Names one element: by the reference of a snapshot, or else by all of the rest that is given.
struct Locator {
  std::string ref;
  std::string role;
  std::string name;
  std::string selector;  // CSS, within any one document or shadow root
  std::string within;    // text that its row, item, form or dialog has

  bool empty() const { return ref.empty() && role.empty() && name.empty() && selector.empty(); }
  void validate() const;
  static void describe(auto& self, auto& field) {
    field("ref", self.ref);
    field("role", self.role);
    field("name", self.name);
    field("selector", self.selector);
    field("within", self.within);
  }
};

struct UploadedFile {
  std::string name;
  std::string content;

  static void describe(auto& self, auto& field) {
    field("name", self.name, required);
    field("content", self.content);
  }
};

enum class BrowserVerb : std::uint8_t {
  navigate,
  back,
  forward,
  reload,
  snapshot,
  screenshot,
  click,
  hover,
  drag,
  type_text,
  press,
  select,
  upload,
  scroll,
  wait,
  dialog,
  tabs,
  open_tab,
  switch_tab,
  close_tab,
  viewport,
  cookies,
  clear_cookies,
  start_recording,
  stop_recording,
  connect,    // lasts while a CDP client is attached; its messages are the input and the output
  watch,      // the same for a person who sees it live
  take_over,  // and for one who also sends input, while no step can
};
constexpr auto names_of(BrowserVerb) {
  return names("navigate", "back", "forward", "reload", "snapshot", "screenshot", "click", "hover",
               "drag", "type", "press", "select", "upload", "scroll", "wait", "dialog", "tabs",
               "open_tab", "switch_tab", "close_tab", "viewport", "cookies", "clear_cookies",
               "start_recording", "stop_recording", "connect", "watch", "take_over");
}

struct BrowserAction {
  static constexpr std::string_view type = "browser";
  BrowserVerb verb = BrowserVerb::snapshot;
  std::string url;  // navigate, open_tab; wait: a part of the address
  std::string tab;  // empty: the current one

  Locator element;
  std::string to_ref;  // drag
  Pointer pointer;     // a point in place of the element needs a `reason`
  std::string reason;  // why structure did not suffice
  // It is refused unless the element acts on the resource with this id; and is on this origin.
  std::string target;
  std::string origin;

  std::optional<std::string> text;  // type; wait; dialog: the answer to a prompt
  std::string secret;               // type: in place of `text`
  bool append = false;              // type: keep what the field has
  bool submit = false;              // type: press Enter afterwards
  std::string key;                  // press, as in "Control+a"
  std::vector<std::string> values;  // select: labels or values
  std::vector<UploadedFile> files;  // upload
  std::vector<std::string> paths;   // upload: files of the environment
  bool gone = false;                // wait: until it is no longer there
  std::optional<bool> accept;       // dialog
  std::uint32_t width = 0;          // viewport
  std::uint32_t height = 0;

  // What else the answer has. The next three shape any snapshot.
  bool snapshot = false;
  std::string find;                     // only the lines that have this text
  std::uint64_t offset = 0;             // lines to pass over
  std::optional<std::uint64_t> budget;  // bytes
  bool screenshot = false;
  bool full_page = false;
  std::optional<Duration> settle;  // the longest wait for the page to come to rest; 0: none

  // Whether it can have no effect on a page or a server.
  bool only_looks() const;
  bool attaches_viewer() const {
    return verb == BrowserVerb::watch || verb == BrowserVerb::take_over;
  }
  void validate() const;
  static void describe(auto& self, auto& field) {
    field("verb", self.verb, required);
    field("url", self.url);
    field("tab", self.tab);
    Locator::describe(self.element, field);
    field("to_ref", self.to_ref);
    Pointer::describe(self.pointer, field);
    field("reason", self.reason);
    field("target", self.target);
    field("origin", self.origin);
    field("text", self.text);
    field("secret", self.secret);
    field("append", self.append);
    field("submit", self.submit);
    field("key", self.key);
    field("values", self.values);
    field("files", self.files);
    field("paths", self.paths);
    field("gone", self.gone);
    field("accept", self.accept);
    field("width", self.width);
    field("height", self.height);
    field("snapshot", self.snapshot);
    field("find", self.find);
    field("offset", self.offset);
    field("budget", self.budget);
    field("screenshot", self.screenshot);
    field("full_page", self.full_page);
    field("settle_ms", self.settle);
  }
};

}  // namespace provost
