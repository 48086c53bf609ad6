#include "harness/observe.h"

#include <algorithm>

#include "base/text.h"
#include "contract/json.h"
#include "harness/screen/screen_summary.h"
#include "verifier/error_lines.h"
#include "verifier/excerpt.h"
#include "verifier/wording.h"

namespace provost {
namespace {

// The slack is for a final newline and for counts that grow a digit when output is cut.
constexpr std::size_t usable_size = largest_observation - 64;
constexpr std::size_t longest_summary = 500;
constexpr std::size_t longest_sentence = 800;
constexpr std::size_t longest_name = 256;
constexpr std::size_t most_network_warnings = 5;
// Changes, artifacts and warnings each get a share, which is halved until everything fits. Output
// is cut only when the share is down to `fair_share`, and never to less than `least_output`.
constexpr std::size_t largest_share = largest_observation;
constexpr std::size_t fair_share = 2 * kibibyte;
constexpr std::size_t least_output = 4 * kibibyte;
// More than could fit, so that the work does not grow with a list.
constexpr std::size_t most_considered = 400;

std::string with_reason(const std::string& text, const std::optional<std::string>& reason) {
  return reason && !reason->empty() ? text + ": " + *reason : text;
}

// An exit code says less than any other check, and the summary starts with it anyway.
const CheckResult* most_telling(const std::vector<CheckResult>& checks, CheckStatus status) {
  const CheckResult* chosen = nullptr;
  for (const CheckResult& check : checks) {
    if (check.status == status && (chosen == nullptr || chosen->type == ExitCodeCheck::type)) {
      chosen = &check;
    }
  }
  return chosen;
}

std::string describe_verdict(const Operation& operation, const ExecutionResult& result) {
  if (operation.verdict == Verdict::verified) {
    return ", verified by " + count_of(operation.checks.size(), "check");
  }
  const bool failed = operation.verdict == Verdict::failed;
  const CheckResult* check =
      most_telling(operation.checks, failed ? CheckStatus::failed : CheckStatus::inconclusive);
  const bool succeeded = !operation.result || result.ending.succeeded();
  std::string text;
  if (check != nullptr) {
    text = std::string(succeeded ? ", but" : ", and") + " check " + quote(check->name) +
           (failed ? " failed" : " is inconclusive");
    if (check->type != ExitCodeCheck::type) {
      return check->restricted ? text : with_reason(text, check->detail);
    }
  }
  return succeeded ? text : with_reason(text, key_lines(result));
}

// Of an action that is no command, and has been carried out.
std::string describe_done(const Operation& operation) {
  const Action& action = operation.proposal.action;
  const std::string done = std::holds_alternative<VerifyAction>(action)
                               ? count_of(operation.changes.size(), "path") + " changed"
                               : quote(join(words_of(action), " ")) + " done";
  return done + describe_verdict(operation, operation.result.value_or(ExecutionResult()));
}

std::string describe_call(const Operation& operation, const CallAction& call) {
  const ExecutionResult& result = operation.result.value();
  std::string text = quote(call.capability.empty() ? operation.target : call.capability);
  if (operation.call.applied == true) {
    const std::vector<Reconciliation>& findings = operation.call.reconciliations;
    text += " done";
    if (!findings.empty() && findings.back().finding == Presumption::applied &&
        result.status.value_or(0) / 100 != 2) {
      const std::string& by = findings.back().by;
      text += ", says " + (by == "target" ? "its status query" : by.substr(by.find(':') + 1));
    }
  } else {
    text += operation.call.applied      ? " was refused"
            : result.ending.succeeded() ? " was accepted"
                                        : " failed";
  }
  if (result.status) {
    text += " (HTTP " + std::to_string(*result.status) + ")";
  }
  return text + describe_verdict(operation, result);
}

std::string describe_outcome(const Operation& operation, const std::string& without_result) {
  if (const CallAction* call = operation.proposal.call()) {
    return operation.state == OperationState::completed && operation.result
               ? describe_call(operation, *call)
               : with_reason(without_result, operation.reason);
  }
  if (operation.proposal.is_on_screen() && operation.state == OperationState::completed &&
      operation.result) {
    return quote(join(words_of(operation.proposal.action), " ")) + " " + describe_step(operation) +
           describe_verdict(operation, *operation.result);
  }
  if (operation.proposal.exec() == nullptr && operation.state == OperationState::completed &&
      (!operation.result || operation.result->ending.succeeded())) {
    return describe_done(operation);
  }
  if (!operation.result) {
    return with_reason(without_result, operation.reason);
  }
  const Ending& ending = operation.result->ending;
  std::string text = describe_ending_within(ending, operation.boundary, operation.proposal.timeout);
  if (operation.state == OperationState::cancelled) {
    return with_reason(ending.reason == EndReason::cancelled ? text : "cancelled after " + text,
                       operation.reason);
  }
  if (ending.network_attempts > 0) {
    text += network_level_of(operation) != NetworkLevel::none
                ? " after a connection or request was blocked"
                : " after trying to use the network, which is off";
  }
  return text + describe_verdict(operation, *operation.result);
}

// A step in a browser goes on running while a request that it has caused waits for its approval.
const HeldRequest* request_awaited_by(const Operation& operation) {
  const std::vector<HeldRequest>& held = operation.screen.held;
  const auto found =
      std::ranges::find(held, name_of(OperationState::awaiting_approval), &HeldRequest::state);
  const bool is_waiting = operation.state == OperationState::running && !operation.ended_at;
  return is_waiting && found != held.end() ? &*found : nullptr;
}

std::string describe_state(const Operation& operation) {
  const Decision& decision = operation.decision;
  switch (operation.state) {
    case OperationState::denied:
      return with_reason(
          operation.approval_id ? "denied" : "denied by rule " + quote(decision.rule_id),
          operation.reason.value_or(decision.reason));
    case OperationState::awaiting_approval:
      return with_reason(
          "waiting for the approval " + operation.approval_id.value_or("") +
              (decision.reason_names_rule() ? "" : " under rule " + quote(decision.rule_id)),
          decision.reason);
    case OperationState::authorized:
      return "authorized, and not started yet";
    case OperationState::cancelling:
      return "cancelling: waiting for its processes to end";
    case OperationState::not_executed:
      return with_reason("not executed", operation.reason);
    case OperationState::unknown:
      return with_reason("the outcome is unknown", operation.reason);
    case OperationState::needs_human:
      return with_reason(
          operation.started_at ? "a person must find out what happened" : "a person must do it",
          operation.reason);
    case OperationState::completed:
    case OperationState::cancelled:
      return describe_outcome(operation, std::string(name_of(operation.state)));
    case OperationState::compensated:
      return "compensated by " + operation.call.compensated_by.value_or("");
    case OperationState::running:
      if (const HeldRequest* request = request_awaited_by(operation)) {
        return "waiting for the approval " + request->approval_id.value_or("") +
               " of its request for " + quote(request->target);
      }
      break;
  }
  return std::string(name_of(operation.state));
}

std::size_t json_size(const auto& value) {
  return to_json_text(value).size();
}

// UTF-8 whose JSON form, where one control byte takes six, has about `room` bytes at most.
std::string clip(std::string_view text, std::size_t room) {
  std::string clipped = abbreviate(to_utf8(utf8_prefix(text, room + 4)), room);
  if (clipped.size() * 6 <= room) {
    return clipped;
  }
  const std::size_t least = std::string_view("…").size();
  for (std::size_t size = json_size(clipped); size > room + 2 && clipped.size() > least;
       size = json_size(clipped)) {
    clipped = abbreviate(clipped, clipped.size() * room / size);
  }
  return clipped;
}

// Appends as many of `items`, converted, as fit in `room`, and returns how many did not.
template <class Item, class Shown>
std::size_t take(const std::vector<Item>& items, std::size_t room, std::vector<Shown>& shown,
                 const auto& convert) {
  std::size_t omitted = items.size();
  for (const Item& item : std::span(items).first(std::min(items.size(), most_considered))) {
    Shown converted = convert(item);
    if (const std::size_t size = json_size(converted) + 1; size <= room) {
      room -= size;
      shown.push_back(std::move(converted));
      --omitted;
    }
  }
  return omitted;
}

void note_omitted(std::size_t count, std::string_view noun, Observation& observation) {
  if (count > 0) {
    observation.warnings.push_back(count_of(count, noun) +
                                   " did not fit here; `provost op show` has all");
  }
}

void add_artifacts(const Operation& operation, std::size_t room, Observation& observation) {
  std::vector<const Artifact*> others;
  for (const Artifact& artifact : operation.artifacts) {
    if (artifact.kind == ArtifactKind::patch && observation.artifacts.empty()) {
      observation.artifacts.push_back(ArtifactRef::to(artifact));
    } else if (artifact.kind != ArtifactKind::originals) {
      others.push_back(&artifact);
    }
  }
  std::ranges::stable_partition(others, [](const Artifact* artifact) {
    return artifact->kind != ArtifactKind::file && artifact->kind != ArtifactKind::check_file;
  });
  observation.omitted_artifacts = take(others, room, observation.artifacts,
                                       [](const Artifact* kept) { return ArtifactRef::to(*kept); });
}

// What a check with acceptance files tried could spell those out.
bool may_be_shown(const Operation& operation, const NetworkEvent& event) {
  return !event.check || (*event.check <= operation.checks.size() &&
                          !operation.checks[*event.check - 1].restricted);
}

void add_network(const Operation& operation, std::size_t room, Observation& observation) {
  std::vector<BlockedConnection> blocked;
  std::vector<std::string> failures;
  for (const NetworkEvent& event : operation.network_events) {
    if (!may_be_shown(operation, event)) {
      continue;
    }
    const std::string failure = event.host + ":" + std::to_string(event.port) + ": " + event.reason;
    if (!event.allowed) {
      blocked.push_back({event.host, event.port, event.method, event.path, event.rule,
                         event.policy_version, event.reason, event.hint});
    } else if (!event.reason.empty() && failures.size() < most_network_warnings &&
               std::ranges::count(failures, failure) == 0) {
      failures.push_back(failure);
    }
  }
  take(failures, room, observation.warnings, std::identity());
  note_omitted(take(blocked, room, observation.blocked, std::identity()), "blocked connection",
               observation);
}

void add_warnings(const Operation& operation, std::size_t room, Observation& observation) {
  if (operation.boundary) {
    for (const Limit& limit : operation.boundary->limits) {
      if (!limit.is_enforced()) {
        observation.host_warnings.push_back(
            "the " + brief(limit.name, 20) + " limit of " + brief(limit.value, 40) +
            " is not enforced on this host; `provost doctor` shows the fix");
      }
    }
  }
  observation.warnings = observation.host_warnings;
  const auto shorten = [](const std::string& warning) { return clip(warning, longest_sentence); };
  note_omitted(take(operation.warnings, room, observation.warnings, shorten), "warning",
               observation);
}

// Details get shorter before any check is left out, and the checks that passed go first.
void add_checks(std::vector<CheckResult> checks, std::size_t room, Observation& observation) {
  constexpr std::size_t bare_check = 256;
  constexpr std::size_t most_artifact_ids = 8;
  const std::size_t each = room / std::max<std::size_t>(checks.size(), 1);
  const std::size_t text_room = std::max(each, bare_check + 96) - bare_check;
  for (CheckResult& check : checks) {
    check.name = clip(check.name, std::min(longest_name, text_room / 3));
    check.detail = clip(check.detail, std::min(longest_sentence, text_room / 2));
    check.declared_by = clip(check.declared_by, longest_name);
    check.artifact_ids.resize(
        std::min({check.artifact_ids.size(), most_artifact_ids, text_room / bare_check}));
  }
  if (checks.empty() || json_size(checks) <= room) {
    observation.checks = std::move(checks);
    return;
  }
  std::ranges::stable_partition(
      checks, [](const CheckResult& check) { return check.status != CheckStatus::passed; });
  note_omitted(take(checks, room, observation.checks, std::identity()), "check", observation);
}

// All but the result.
Observation outline(const Operation& operation, std::size_t share) {
  Observation observation{.operation_id = operation.operation_id,
                          .run_id = operation.run_id,
                          .environment_id = operation.environment_id,
                          .state = operation.state,
                          .verdict = operation.verdict,
                          .summary = summarize(operation),
                          .retryable = operation.retryable,
                          .rule_id = clip(operation.decision.rule_id, longest_name),
                          .approval_id = operation.approval_id,
                          .applied = operation.call.applied};
  if (const HeldRequest* request = request_awaited_by(operation)) {
    observation.state = OperationState::awaiting_approval;
    observation.approval_id = request->approval_id;
  }
  if (operation.call.resource_id) {
    observation.resource_id = clip(*operation.call.resource_id, 2 * longest_sentence);
  }
  if (operation.reason) {
    observation.reason = clip(*operation.reason, 2 * longest_sentence);
  }
  observation.omitted_changes =
      take(operation.changes, share, observation.changes, std::identity());
  observation.screen = fit_screen_record(operation.screen, share);
  add_artifacts(operation, share, observation);
  add_warnings(operation, share, observation);
  add_network(operation, share, observation);
  add_checks(operation.checks, 5 * share, observation);
  return observation;
}

void fit_excerpt(OutputExcerpt& excerpt, std::size_t room) {
  const OutputExcerpt whole = excerpt;
  for (std::size_t size = json_size(excerpt.text); size > room && !excerpt.text.empty();
       size = json_size(excerpt.text)) {
    excerpt = shrink_excerpt(whole, excerpt.text.size() * room / size);
  }
}

// Each stream gets half of the room, and what the other does not need.
void fit_output(ExecutionResult& result, std::size_t room) {
  const std::size_t errors = json_size(result.standard_error.text);
  fit_excerpt(result.standard_output, room - std::min(errors, room / 2));
  fit_excerpt(result.standard_error, room - json_size(result.standard_output.text));
}

}  // namespace

NetworkLevel network_level_of(const Operation& operation) {
  const EnvironmentSpec& spec = operation.proposal.environment;
  return spec.reference.empty() || !operation.boundary ? spec.grants.network.level()
                                                       : operation.boundary->network;
}

std::string summarize(const Operation& operation) {
  return brief(describe_state(operation), longest_summary);
}

Observation observe(const Operation& operation) {
  for (std::size_t share = largest_share;; share /= 2) {
    Observation observation = outline(operation, share);
    observation.result = operation.result;
    const std::size_t size = json_size(observation);
    if (size <= usable_size) {
      return observation;
    }
    if (observation.result && share <= fair_share) {
      ExecutionResult& result = *observation.result;
      const std::size_t rest =
          size - json_size(result.standard_output.text) - json_size(result.standard_error.text);
      if (rest + least_output <= usable_size) {
        fit_output(result, usable_size - rest);
        return observation;
      }
    }
    if (share == 0) {
      throw Error("the ids of operation " + quote(operation.operation_id) +
                  " leave no room for an observation");
    }
  }
}

}  // namespace provost
