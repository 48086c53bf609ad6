#include "harness/screen/screen_step.h"

#include <algorithm>

#include "base/text.h"
#include "harness/screen/client_relay.h"
#include "harness/screen/held_step.h"
#include "harness/screen/screen_session.h"

namespace provost {

std::string choose_screen_channel(const Action& action, const EnvironmentSpec& spec) {
  const std::string kind(type_of(action));
  if (name_of(spec.kind) != kind) {
    throw Error(ErrorKind::invalid, "the environment's kind is `" +
                                        std::string(name_of(spec.kind)) + "`, so it has no " +
                                        kind + "; make one with `--kind " + kind + "`");
  }
  const auto* browser = std::get_if<BrowserAction>(&action);
  if (browser != nullptr && !browser->secret.empty() &&
      std::ranges::count(spec.grants.handed_secrets(), browser->secret) == 0) {
    throw Error(ErrorKind::invalid, "the environment does not have the secret " +
                                        in_backticks(browser->secret) +
                                        "; grant it with `--secret`");
  }
  return browser != nullptr && browser->pointer.at ? "visual" : kind;
}

Ending take_screen_step(const ScreenStep& step, const CommandLinks& links) {
  const auto* browser = std::get_if<BrowserAction>(&step.proposal.action);
  const CommandLinks own{.output = links.output, .interrupts = links.interrupts};
  ScreenSession session(step.services, step.venue.record(),
                        std::bind_front(&Venue::run, &step.venue));
  session.limit_output(step.plan.output_limit);
  if (step.venue.record().purpose != Purpose::living) {
    session.look_afterwards(step.looks.plan(step.checks));
  }
  ScreenOutcome outcome =
      attaches_client(step.proposal.action) ? relay_client(step, session, links)
      : browser != nullptr
          ? ask_through_approvals(step, session, *browser, own)
          : session.ask({.desktop = {std::get<DesktopAction>(step.proposal.action)},
                         .timeout = step.plan.timeout},
                        own);
  step.looks.keep(outcome.answer, step.operation, step.venue.record().environment_id);
  note_answer(outcome.answer, step.venue.record(), step.operation);
  if (outcome.is_in_doubt) {
    throw Error("its input was sent, and then the " + std::string(type_of(step.proposal.action)) +
                " gave no answer; look before sending it again");
  }
  return outcome.ending;
}

}  // namespace provost
