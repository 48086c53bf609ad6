#include "api/mcp/next_step.h"

#include <algorithm>

#include "api/mcp/step_advice.h"
#include "base/text.h"

namespace provost::mcp {
namespace {

constexpr const char* advice_on_failed =
    "The goal is not met. Fix what the failed checks report; they cannot be changed or skipped.";
constexpr const char* advice_on_inconclusive =
    "The checks could not tell, so do not report success.";

std::string advice_on_blocked(const std::vector<BlockedConnection>& blocked) {
  const BlockedConnection& first = blocked.front();
  const std::string start = "The connection to " + printable(first.host) + " was blocked (" +
                            first.reason + "). You cannot widen your own network access. ";
  return start + (first.hint.empty() ? "Go on without it, or tell the user."
                                     : "Go on without it, or ask the user to restart `provost mcp` "
                                       "with " +
                                           first.hint + ".");
}

std::optional<std::string> advice_on_command(const Observation& observation) {
  if (!observation.blocked.empty()) {
    return advice_on_blocked(observation.blocked);
  }
  if (observation.verdict == Verdict::failed) {
    return advice_on_failed;
  }
  if (observation.verdict == Verdict::inconclusive) {
    return advice_on_inconclusive;
  }
  if (!observation.result) {
    return std::nullopt;
  }
  const Ending& ending = observation.result->ending;
  if (ending.reason > EndReason::cancelled || ending.reason == EndReason::timeout) {
    return "It ran into a limit. Do the work in smaller steps, or ask the user to raise the limit.";
  }
  if (ending.network_attempts > 0) {
    return "It tried to use the network, which was refused. Only the user can allow hosts, by "
           "restarting `provost mcp` with --allow HOST.";
  }
  return std::nullopt;
}

// `verified` is worth only what the checks are.
std::optional<std::string> advice_on_verdict(const Operation& operation,
                                             const Observation& observation,
                                             const McpCeiling& ceiling) {
  if (observation.verdict == Verdict::unverified) {
    return "The patch is saved, but no check ran, so nothing is proven. Call verify with `checks`.";
  }
  if (observation.verdict != Verdict::verified) {
    const std::string advice =
        observation.verdict == Verdict::failed ? advice_on_failed : advice_on_inconclusive;
    return observation.blocked.empty() ? advice
                                       : advice + " A check's connection to " +
                                             printable(observation.blocked.front().host) +
                                             " was blocked. Your own checks never have a network, "
                                             "and the user's need --check-allow.";
  }
  const auto& required = operation.decision.required_checks;
  const auto is_about_work = [](const Check& check) {
    return !std::holds_alternative<ChangesCheck>(check);
  };
  if (std::ranges::any_of(ceiling.checks, is_about_work) ||
      std::ranges::any_of(required, is_about_work, &DeclaredCheck::check)) {
    return std::nullopt;
  }
  return std::ranges::any_of(operation.proposal.checks, is_about_work)
             ? "Only your own checks have tested the work, so name them when you report."
             : "This shows only that the right paths have changed. To test the work, call verify "
               "with `checks`.";
}

// Unlike a command, it cannot be mended and tried again.
std::optional<std::string> advice_on_call(const Observation& observation) {
  const bool is_in_doubt =
      observation.verdict == Verdict::failed || observation.verdict == Verdict::inconclusive;
  if (!is_in_doubt || observation.applied == false) {
    return std::nullopt;
  }
  return "The call was sent, but its checks do not confirm it. Do not report success, and do not "
         "repeat it, which could do it twice. Tell the user.";
}

}  // namespace

std::string advice_on_approval(const std::string& approval_id) {
  return "you cannot approve it yourself. Ask the user to run `provost approval approve " +
         approval_id + "`, then ";
}

std::optional<std::string> next_step_after(const Operation& operation,
                                           const Observation& observation,
                                           const McpCeiling& ceiling,
                                           const std::optional<std::string>& approval_at_gateway) {
  const std::string follow = "follow_operation with operation_id " + observation.operation_id;
  switch (observation.state) {
    case OperationState::denied:
      return "Nothing was done, and the same request would be denied again. Do not work around "
             "this: do something else that is allowed, or tell the user what you needed and why.";
    case OperationState::awaiting_approval:
      return (operation.started_at ? "The step's request is held at the gateway, and "
                                   : "Nothing has been done yet, and ") +
             advice_on_approval(observation.approval_id.value_or("")) + "call " + follow +
             ". Do not send it again.";
    case OperationState::authorized:
    case OperationState::running:
    case OperationState::cancelling:
      if (approval_at_gateway) {
        return "A request from your sandbox is held for approval, and " +
               advice_on_approval(*approval_at_gateway) + "call " + follow +
               ". Do not send it again.";
      }
      return "It has not ended. Call " + follow + " to wait for it, or cancel_operation.";
    case OperationState::not_executed:
      return observation.retryable ? "Nothing was done. You may try again."
                                   : "Nothing was done. Remove the cause first, or tell the user.";
    case OperationState::unknown:
    case OperationState::needs_human:
      return "It may have happened, so do not repeat it. Tell the user, who can look with `provost "
             "op explain " +
             observation.operation_id + "`. Later, " + follow + " gives the outcome.";
    case OperationState::cancelled:
      return "It was cancelled before its end, and what it had done by then stays. Unless you have "
             "cancelled it yourself, ask the user before you repeat it.";
    default:
      if (operation.proposal.is_on_screen()) {
        return advice_on_step(observation);
      }
      if (operation.proposal.call() != nullptr) {
        return advice_on_call(observation);
      }
      return std::holds_alternative<VerifyAction>(operation.proposal.action)
                 ? advice_on_verdict(operation, observation, ceiling)
                 : advice_on_command(observation);
  }
}

}  // namespace provost::mcp
