// What the daemon and Program::screen say to each other. That program drives an environment's
// browser or desktop. Its request is one line of JSON on standard input, and its answer is frames
// on standard output, of which the daemon believes none beyond its limits.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "contract/browser_action.h"
#include "contract/desktop_action.h"
#include "contract/environment_spec.h"
#include "contract/page_conditions.h"
#include "contract/screen_report.h"

namespace provost {

// The program's argv[0].
enum class ScreenMode : std::uint8_t {
  serve,  // starts a driver that lives on, and ends once its browser or display answers
  ask,    // has that driver answer the request
  once,   // starts a driver, has it answer the request, and ends it
};
constexpr auto names_of(ScreenMode) {
  return names("serve", "ask", "once");
}

// The program's exit codes.
inline constexpr int screen_done = 0;
inline constexpr int screen_not_done = 1;     // refused or failed; standard error says why
inline constexpr int screen_no_driver = 3;    // of `ask`, which has then sent nothing
inline constexpr int screen_driver_lost = 4;  // of `ask`: the driver ended while it answered
inline constexpr int screen_timed_out = 124;

// For `serve` and `once`.
struct ScreenSetUp {
  EnvironmentKind kind = EnvironmentKind::browser;
  bool has_profile = false;
  std::string state;               // the profile's, as a `state` frame had it
  std::vector<std::string> start;  // of `once`: a command that runs beside the steps
  std::uint16_t start_port = 0;    // if given, nothing is done until that listens there
  Duration start_timeout{};

  static void describe(auto& self, auto& field) {
    field("kind", self.kind);
    field("has_profile", self.has_profile);
    field("state", self.state);
    field("start", self.start);
    field("start_port", self.start_port);
    field("start_timeout_ms", self.start_timeout);
  }
};

// What to type for a secret that a step names, and where that may be done.
struct TypedSecret {
  std::string name;
  std::string text;                // the program fills it in from the variable of that name
  std::vector<std::string> hosts;  // as its binding has them
  bool plain_http = false;
  bool is_exposed = false;

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("text", self.text);
    field("hosts", self.hosts);
    field("plain_http", self.plain_http);
    field("is_exposed", self.is_exposed);
  }
};

inline constexpr Duration time_for_one_look = std::chrono::seconds(30);
inline constexpr std::size_t most_found_elements = 1000;

// It is repeated until its conditions hold or `settle` is over, and has one finding.
struct PageLook {
  PageConditions conditions;
  Duration settle{};
  std::string picture;  // the path for a screenshot, should they not hold

  static void describe(auto& self, auto& field) {
    field("conditions", self.conditions);
    field("settle_ms", self.settle);
    field("picture", self.picture);
  }
};

struct ScreenRequest {
  ScreenSetUp set_up;
  // In order, up to the first that is not done. Each has a report.
  std::vector<BrowserAction> browser;
  std::vector<DesktopAction> desktop;
  std::optional<PageConditions> look;  // after the steps; it has a finding
  bool pictures_unmet = false;         // and a screenshot, if the conditions do not hold
  std::vector<TypedSecret> secrets;
  Duration timeout{};  // the driver answers by then, whatever the page does
  // Of the profile's saved state. If the driver's is later, it sends that again.
  std::optional<std::uint64_t> profile_revision;
  // The host sees to these afterwards, done or not, in time of their own.
  std::vector<PageLook> looks;
  std::string last_picture;     // the path for a screenshot
  bool closes_cookies = false;  // the gateway does, since the environment has had a CDP client
  // Its one step blanks the tab of a cancelled one, whose pop-ups and service workers end too.
  bool stops_page = false;

  // After the `attached` frame, standard input then has the client's messages, and its end
  // detaches the client.
  bool attaches_client() const {
    return attaches_viewer() ||
           (browser.size() == 1 && browser.front().verb == BrowserVerb::connect);
  }
  // That client is a person.
  bool attaches_viewer() const {
    return (browser.size() == 1 && browser.front().attaches_viewer()) ||
           (desktop.size() == 1 && desktop.front().attaches_viewer());
  }

  static void describe(auto& self, auto& field) {
    field("set_up", self.set_up);
    field("browser", self.browser);
    field("desktop", self.desktop);
    field("look", self.look);
    field("pictures_unmet", self.pictures_unmet);
    field("looks", self.looks);
    field("last_picture", self.last_picture);
    field("closes_cookies", self.closes_cookies);
    field("stops_page", self.stops_page);
    field("secrets", self.secrets);
    field("timeout_ms", self.timeout);
    field("profile_revision", self.profile_revision);
  }
};

enum class ScreenFrame : std::uint8_t {
  text = 1,  // for the operation's standard output
  problem,   // for its standard error
  acting,    // input or a navigation is about to be sent, so there may be an effect
  page,      // a PageReport
  desktop,   // a DesktopReport
  file,      // a ScreenFile, whose bytes are the `data` frames that follow
  data,
  state,     // all that the profile now holds; only when that has changed
  finding,   // a PageFinding
  end,       // from the driver to `ask`: the exit code, in decimal
  attached,  // the driver has taken a CDP client or a viewer
  messages,  // for that client. In both directions a zero byte ends a message
  call,      // a ClientCall
};

inline constexpr std::size_t largest_client_message = 64 * mebibyte;
inline constexpr std::size_t deepest_client_message = 1000;

// The attribute that the gateway gives a cookie whose site has not made it HttpOnly. Browsers
// ignore the value, and the driver knows such a cookie by it.
inline constexpr std::string_view closing_attribute = "HttpOnly=provost";

// A command of a CDP client.
struct ClientCall {
  std::string method;
  std::string detail;  // where it navigates, what input it is, or why it is denied
  bool is_denied = false;

  static void describe(auto& self, auto& field) {
    field("method", self.method);
    field("detail", self.detail);
    field("is_denied", self.is_denied);
  }
};

enum class ScreenFileKind : std::uint8_t { screenshot, download, recording };
constexpr auto names_of(ScreenFileKind) {
  return names("screenshot", "download", "recording");
}

struct ScreenFile {
  ScreenFileKind kind = ScreenFileKind::screenshot;
  std::string path;  // of the artifact

  static void describe(auto& self, auto& field) {
    field("kind", self.kind);
    field("path", self.path);
  }
};

// What the page is like, as far as the conditions ask. The verifier does the judging.
struct PageFinding {
  struct Element {
    std::string line;  // as a snapshot has it
    std::optional<std::string> value;
    std::optional<bool> checked;
    bool enabled = true;
    std::vector<std::string> resources;

    static void describe(auto& self, auto& field) {
      field("line", self.line);
      field("value", self.value);
      field("checked", self.checked);
      field("enabled", self.enabled);
      field("resources", self.resources);
    }
  };

  std::string url;
  std::string title;
  bool has_text = false;
  bool has_not_text = false;
  std::string excerpt;                // the start of its text
  std::vector<Element> elements;      // the first 1,000
  std::vector<PageRequest> requests;  // of `visit`, or else since the last step that acted
  bool is_as_left = false;            // by the last step that acted
  std::string problem;                // why there is none of the above
  bool is_unserved = false;           // that is the fault of the `start` command

  static void describe(auto& self, auto& field) {
    field("url", self.url);
    field("title", self.title);
    field("has_text", self.has_text);
    field("has_not_text", self.has_not_text);
    field("excerpt", self.excerpt);
    field("elements", self.elements);
    field("requests", self.requests);
    field("is_as_left", self.is_as_left);
    field("problem", self.problem);
    field("is_unserved", self.is_unserved);
  }
};

}  // namespace provost
