#include "api/mcp/step_advice.h"

#include <algorithm>
#include <array>

#include "api/mcp/next_step.h"

namespace provost::mcp {
namespace {

struct RefusalAdvice {
  std::string_view word;
  std::string_view advice;
};

constexpr auto refusal_advice = std::to_array<RefusalAdvice>({
    {"covered", "Something lies over the place. Look again, and deal with that first."},
    {"stale", "The place no longer means what it did. Look again, and choose anew."},
    {"not_found", "Nothing matches. Look again, or wait for it."},
    {"ambiguous", "Several match. Name one by its ref or its id."},
    {"disabled", "It cannot be used now. Find out what the page still needs."},
    {"wrong_target",
     "The element acts on another resource. Do not drop `target` to get past this."},
    {"wrong_origin", "The element is on another site than it must be. Do not work around this."},
    {"timeout",
     "What you waited for has not come. An earlier step may still have had its effect, so look "
     "before you repeat that."},
    {"focus", "The keys would go elsewhere. Look again, and give the focus first."},
    {"modal", "A dialog blocks the window. Answer that first."},
    {"moving", "The screen has not come to rest. Wait, and look again."},
    {"busy", "The program does not respond. Wait, and look again."},
    {"repeat",
     "The same click showed no effect, and may still have had one. Find that out before you give "
     "`again`."},
});

std::optional<std::string> advice_on_held(const std::vector<HeldRequest>& requests) {
  for (const HeldRequest& held : requests) {
    if (held.approval_id && held.state == name_of(OperationState::awaiting_approval)) {
      return "A request that the step caused is held for approval, and " +
             advice_on_approval(*held.approval_id) + "call follow_operation with operation_id " +
             held.operation_id + ". Do not repeat the step.";
    }
  }
  if (std::ranges::count(requests, name_of(OperationState::denied), &HeldRequest::state) > 0) {
    return "A request that the step caused was denied, and has not reached the server. Do not work "
           "around this: tell the user what you needed and why.";
  }
  return std::nullopt;
}

std::optional<std::string> advice_on_refusal(const ScreenRecord& screen) {
  const std::optional<std::string> word = screen.page      ? screen.page->refused
                                          : screen.desktop ? screen.desktop->refused
                                                           : std::nullopt;
  if (!word) {
    return std::nullopt;
  }
  const auto* known = std::ranges::find(refusal_advice, *word, &RefusalAdvice::word);
  return "No input was sent. " +
         std::string(known != refusal_advice.end()
                         ? known->advice
                         : "Look again, and remove the cause before you try once more.");
}

}  // namespace

std::optional<std::string> advice_on_step(const Observation& observation) {
  const ScreenRecord& screen = observation.screen;
  if (std::optional<std::string> advice = advice_on_held(screen.held)) {
    return advice;
  }
  if (screen.page && screen.page->dialog) {
    return "A dialog blocks the tab. Answer it with browser_act, the verb dialog and `accept`.";
  }
  if (std::optional<std::string> advice = advice_on_refusal(screen)) {
    return advice;
  }
  const bool is_done = !observation.result || observation.result->ending.succeeded();
  const bool is_in_doubt =
      observation.verdict == Verdict::failed || observation.verdict == Verdict::inconclusive;
  if (is_done && !is_in_doubt) {
    return std::nullopt;
  }
  if (!observation.blocked.empty()) {
    return "A connection was blocked, and you cannot widen your own network access. Go on without "
           "it, or, if the user's own task needs that host, ask them to restart `provost mcp` with "
           "--allow HOST.";
  }
  return std::string(is_done ? "The step was sent, but the checks do not confirm it, so do not "
                               "report success."
                             : "The step did not finish.") +
         " It may have had an effect: look before you repeat it.";
}

}  // namespace provost::mcp
