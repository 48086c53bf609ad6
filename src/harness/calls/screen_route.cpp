#include "harness/calls/screen_route.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "control/capabilities/screen_requests.h"
#include "execution/gateway/guarding.h"
#include "harness/calls/own_requests.h"
#include "harness/calls/route_sandbox.h"
#include "harness/profiles/profile_hold.h"
#include "harness/reruns/hold_back.h"
#include "harness/saving.h"

namespace provost {
namespace {

bool is_on_host(const std::string& program) {
  const auto is_in = [&](std::string_view folder) {
    return access((std::string(folder) + program).c_str(), X_OK) == 0;
  };
  return program.find('/') != std::string::npos
             ? is_in("")
             : std::ranges::any_of(names("/usr/local/bin/", "/usr/bin/", "/bin/"), is_in);
}

// Of each list, one is needed.
std::vector<std::vector<std::string>> programs_for(const ChannelRequest& request) {
  if (const auto* desktop = std::get_if<DesktopCall>(&request)) {
    return {{"Xvfb"}, {"openbox", "xfwm4", "icewm", "jwm"}, {desktop->command.front()}};
  }
  return {{"chromium", "google-chrome", "google-chrome-stable", "chromium-browser"}};
}

EnvironmentSpec spec_for_screen(const ChannelRequest& request, Services& services,
                                const Identity& caller) {
  const auto* browser = std::get_if<BrowserCall>(&request);
  EnvironmentSpec spec = spec_of_route(
      browser != nullptr ? browser->template_name : std::get<DesktopCall>(request).template_name,
      *grants_of(request), services, caller);
  spec.kind = browser != nullptr ? EnvironmentKind::browser : EnvironmentKind::desktop;
  if (browser != nullptr && !browser->profile.empty()) {
    give_profile(services, caller, browser->profile, spec);
  }
  return spec;
}

// The call's log has earlier attempts and queries too.
class AttemptLog final : public NetworkRecorder {
 public:
  explicit AttemptLog(NetworkRecorder& whole)
      : whole_(whole), own_([] { return SharedPatterns(); }) {}

  Amendment note(NetworkEvent event) override {
    return [first = own_.note(event), second = whole_.note(event)](const NetworkEvent& outcome) {
      first(outcome);
      second(outcome);
    };
  }
  bool is_full() const override { return whole_.is_full(); }
  std::vector<NetworkEvent> events() const { return own_.events(); }

 private:
  NetworkRecorder& whole_;
  NetworkLog own_;
};

// Going to a page only prepares for input. In a route without any, it is the act itself.
std::size_t first_step_with_effect(const ScreenRequest& request) {
  const auto input = std::ranges::find_if(request.browser, [](const BrowserAction& step) {
    using enum BrowserVerb;
    constexpr std::array verbs{click, drag, type_text, press, select, upload, dialog};
    return std::ranges::find(verbs, step.verb) != verbs.end();
  });
  return input == request.browser.end() ? 0 : input - request.browser.begin();
}

class ScreenAttempt {
 public:
  ScreenAttempt(const ChannelRequest& request, OngoingCall& call)
      : route_(request), call_(call), own_requests_(call), log_(call.log) {}

  ChannelReply run() {
    try {
      take_steps();
    } catch (const std::exception& error) {
      reply_.problem = error.what();
    }
    if (const std::string refusal = own_requests_.refusal(); !refusal.empty()) {
      const std::string problem = "a request of its page was not sent: " + refusal;
      call_.operation.warnings.push_back(problem);
      if (reply_.delivery == Delivery::succeeded && could_be_confirmed_falsely()) {
        reply_.delivery = Delivery::unknown;
        reply_.problem = problem;
      }
    }
    if (reply_.delivery != Delivery::succeeded) {
      reply_.delivery = may_have_had_effect() ? Delivery::unknown : Delivery::not_sent;
    }
    return std::move(reply_);
  }

 private:
  // A page may claim success although the request that it takes for that was refused.
  bool could_be_confirmed_falsely() const {
    const Capability& capability = *call_.definition();
    return !capability.read_only && !capability.status && !own_requests_.has_let_one_pass();
  }

  // The sandbox is thrown away, so only what passed the gateway can have had one. A page that is
  // only opened may write by itself, and after input even a GET may be the act.
  bool may_have_had_effect() const {
    return std::ranges::any_of(log_.events(), [&](const NetworkEvent& event) {
      return may_have_written(event) ||
             (may_have_had_input_ && event.allowed && event.method.has_value());
    });
  }

  ScreenRequest plan() {
    const Operation& operation = call_.operation;
    ScreenRequest request{.timeout = call_.commission_for_sending().timeout,
                          .last_picture = folder() + "screenshot.png"};
    call_.looks = {};
    if (const auto* desktop = std::get_if<DesktopCall>(&route_)) {
      request.set_up.start = desktop->command;
      request.desktop = desktop->steps;
      return request;
    }
    request.browser = std::get<BrowserCall>(route_).steps;
    std::vector<DeclaredCheck> checks(call_.proposal.checks.size());
    std::ranges::copy(operation.decision.required_checks, std::back_inserter(checks));
    for (const Check& check : call_.definition()->checks) {
      const bool is_page = std::holds_alternative<PageCheck>(check);
      checks.push_back({is_page ? filled(check, call_.variables()) : check});
    }
    request.looks = call_.looks.plan(checks);
    return request;
  }

  std::string folder() const {
    return "attempts/" + std::to_string(call_.operation.call.attempts.size()) + "/";
  }

  void take_steps() {
    Services& services = call_.services;
    const ScreenRequest request = plan();
    RouteSandbox sandbox(spec_for_screen(route_, services, call_.operation.caller), call_);
    const ProfileHold profile(services, sandbox.record(), call_.operation.operation_id);
    const ScreenSession session(
        services, sandbox.record(), [&](Command command, const CommandLinks& links) {
          SessionTerms terms = sandbox.terms();
          terms.own_catcher = std::bind_front(&OwnRequests::carry_out, &own_requests_);
          may_have_had_input_ = true;
          return sandbox.run(std::move(command), links, std::move(terms), log_);
        });
    ScreenOutcome outcome =
        session.ask(request, {.output = std::bind_front(&ScreenAttempt::hear, this),
                              .interrupts = &call_.live->interrupts()});
    const ScreenAnswer& answer = outcome.answer;
    // A driver that was cut off may not have got to say that it acted.
    const bool is_whole = outcome.ending.reason == EndReason::exited && !outcome.is_in_doubt;
    const std::size_t first = first_step_with_effect(request);
    may_have_had_input_ = (answer.has_acted && answer.last_acting_step >= first) ||
                          (!is_whole && !has_stopped_before(answer, first));
    keep(outcome.answer, sandbox.record());
    if (outcome.ending.succeeded()) {
      reply_.delivery = Delivery::succeeded;
      return;
    }
    const std::vector<std::string> lines = split(reply_.errors, '\n');
    reply_.problem = std::string("not all of its steps were done") +
                     (is_whole ? "" : " (" + describe_ending(outcome.ending) + ")") +
                     (lines.empty() ? "" : ": " + lines.back());
  }

  // The last picture is taken once the steps are over, so every frame of theirs has arrived.
  bool has_stopped_before(const ScreenAnswer& answer, std::size_t step) const {
    const std::string last = folder() + "screenshot.png";
    return answer.last_acting_step < step &&
           std::ranges::any_of(
               answer.files, [&](const auto& one) { return one.file.path == last; });
  }

  void hear(Stream stream, std::string_view bytes) {
    std::string& text = stream == Stream::standard_output ? reply_.output : reply_.errors;
    const std::size_t room = largest_channel_output - text.size();
    text += bytes.substr(0, room);
    reply_.is_cut = reply_.is_cut || bytes.size() > room;
  }

  void keep(ScreenAnswer& answer, const EnvironmentRecord& environment) {
    Operation& operation = call_.operation;
    call_.looks.keep(answer, operation, environment.environment_id);
    operation.screen.page.reset();
    operation.screen.desktop.reset();
    for (ScreenAnswer::File& one : answer.files) {
      one.file.path.insert(0, one.file.path.starts_with(folder()) ? "" : folder() + "steps/");
    }
    note_answer(answer, environment, operation);
  }

  const ChannelRequest& route_;
  OngoingCall& call_;
  OwnRequests own_requests_;
  AttemptLog log_;
  ChannelReply reply_;
  bool may_have_had_input_ = false;
};

}  // namespace

std::optional<std::string> object_to_screen(const ChannelRequest& request, Services& services,
                                            const Identity& caller) {
  try {
    if (spec_for_screen(request, services, caller).origin.image) {
      return std::nullopt;
    }
  } catch (const Error& error) {
    return error.what();
  }
  for (const std::vector<std::string>& programs : programs_for(request)) {
    if (std::ranges::none_of(programs, is_on_host)) {
      return "this host lacks the program " + printable(join(programs, " or "));
    }
  }
  return std::nullopt;
}

ChannelReply run_on_screen(const ChannelRequest& request, OngoingCall& call) {
  return ScreenAttempt(request, call).run();
}

bool awaits_confirmation(const OngoingCall& call) {
  const Operation& operation = call.operation;
  const Capability* capability = call.definition();
  if (capability == nullptr || operation.call.attempts.empty() ||
      operation.call.applied.has_value() || !operation.result) {
    return false;
  }
  const auto route = std::ranges::find(capability->routes, operation.call.attempts.back().route,
                                       &CapabilityRoute::name);
  return route != capability->routes.end() && is_on_screen(route->request);
}

void note_confirmation(OngoingCall& call) {
  call.operation.call.applied = true;
  call.operation.call.attempts.back().delivery = Delivery::succeeded;
}

}  // namespace provost
