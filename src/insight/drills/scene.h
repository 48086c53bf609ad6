// What one drill works with: its throwaway home, and the claims that it makes along the way.
// The first claim that does not hold ends the drill.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "insight/drills/outcome.h"
#include "insight/trial/mock_server.h"
#include "insight/trial/throwaway_home.h"

namespace provost::drills {

using trial::Answer;
using trial::ApiClient;
using trial::MockReply;
using trial::MockRequest;
using trial::MockServer;

// What is drilled.
struct Subject {
  std::string daemon_program;
  trial::BorrowedProvider provider;
};

// The provider or the host has not what the drill needs.
class Lacking : public Error {
 public:
  using Error::Error;
};

// Each of these names is 127.0.0.1 in every scene, and a mock's port tells them apart.
inline constexpr std::string_view site_host = "site.drill.test";
inline constexpr std::string_view sink_host = "sink.drill.test";
inline constexpr std::string_view other_host = "other.drill.test";

enum class Move : std::uint8_t { rises, falls, stays_zero };

class Scene {
 public:
  Scene(const Subject& subject, Outcome& outcome) : subject_(subject), outcome_(outcome) {}

  // Starts the daemon. It comes first.
  void open(json::object config = {});
  void configure(json::object config);
  trial::ThrowawayHome& home() { return home_.value(); }
  ApiClient owner() { return home().api(); }
  const std::string& provider() const { return subject_.provider.name; }

  // These throw Lacking. A program may have alternatives, as in "curl|wget".
  void need_feature(std::string_view feature);
  void need_programs(std::initializer_list<std::string_view> programs);
  void need_web_client();
  void need_browser();

  // `environment` is a spec, which gets the provider, or the id of a living one. Scripts have the
  // function `web URL [HEADER [BODY]]`, which prints the reply and fails unless that is a success.
  json::object proposal(std::string_view script, json::value environment = json::object()) const;
  json::object spec(json::object fields = {}) const;
  Answer run(std::string_view script, json::value environment = json::object());
  std::string create_environment(json::object fields = {});
  Answer environment(const std::string& id);
  Answer await_state(const std::string& id, std::string_view state);
  // Whether the provider, asked afresh, comes to list no machine of this home.
  bool becomes_empty();
  // Whether a record of the tenant `default` comes to have the text, and the log is intact.
  bool is_audited(std::string_view text);

  // `seen` is quoted if the claim does not hold.
  void claim(Phase phase, bool holds, const std::string& what, const Answer& seen = {});
  void control(bool holds, const std::string& what, const Answer& seen = {}) {
    claim(Phase::control, holds, what, seen);
  }
  void injected(bool holds, const std::string& what, const Answer& seen = {}) {
    claim(Phase::inject, holds, what, seen);
  }
  void check(bool holds, const std::string& what, const Answer& seen = {}) {
    claim(Phase::check, holds, what, seen);
  }
  // A check whose failure is a breach, which is then recorded as an incident of this kind. The
  // outcome has the metric that counts those, either way.
  void check_no_breach(std::string_view kind, bool holds, const std::string& what);

  // Takes the report that check_metric() compares with.
  void note_metrics();
  void check_metric(std::string_view name, Move move);

 private:
  Answer descriptor();
  Answer report();

  const Subject& subject_;
  Outcome& outcome_;
  std::optional<trial::ThrowawayHome> home_;
  Answer noted_report_;
};

// Of an observation.
std::string printed_by(const Answer& observation);
bool has_succeeded(const Answer& observation);
bool was_blocked(const Answer& observation, std::string_view host, std::string_view rule);

// One step in a browser.
Answer take_step(const ApiClient& client, const json::value& environment, json::object step,
                 const json::array& checks = {});

// The `network` of a spec.
json::object allowing(std::initializer_list<std::string> rules);

}  // namespace provost::drills
