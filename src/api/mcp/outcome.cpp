#include "api/mcp/outcome.h"

#include <algorithm>

#include "api/mcp/next_step.h"
#include "api/mcp/step_result.h"
#include "api/mcp/untrusted_text.h"
#include "base/text.h"
#include "contract/json.h"
#include "contract/validation.h"
#include "harness/harness.h"
#include "harness/observe.h"
#include "harness/records.h"
#include "harness/services.h"

namespace provost::mcp {
namespace {

constexpr std::uint64_t usual_wait_seconds = 25;
constexpr std::uint64_t longest_wait_seconds = 600;
constexpr Duration interval_of_looking(50);
constexpr Duration interval_of_asking_gateway = std::chrono::seconds(1);
constexpr std::size_t tail_while_running = 2 * kibibyte;
constexpr std::size_t longest_status = 200;
constexpr std::size_t most_held_considered = 20;

std::string tail_of(const LiveOperation& operation, Stream stream, std::size_t size) {
  const std::uint64_t end = operation.progress().output_bytes.at(static_cast<std::size_t>(stream));
  const std::uint64_t start = end - std::min<std::uint64_t>(end, size);
  return end == 0 ? "" : to_utf8(operation.read_output(stream, start, end - start));
}

std::string status_of(const LiveOperation& operation) {
  if (const std::optional<std::string> approval_id = operation.progress().approval_id) {
    return operation.operation_id() + " waits for the approval " + *approval_id;
  }
  const std::string tail(trim(tail_of(operation, Stream::standard_output, longest_status)));
  const std::string line = printable(tail.substr(tail.rfind('\n') + 1));
  return operation.operation_id() + " is running" + (line.empty() ? "" : ": " + line);
}

// Of a request that the gateway has held: the operation whose grants it used.
std::optional<Operation> sender_of(const Request& request, const Operation& held) {
  const CallAction* call = held.proposal.call();
  return call != nullptr && call->request
             ? request.backend().services.ledger.find(held.caller.tenant, call->request->sent_by)
             : std::nullopt;
}

// The approval that a request from the command's environment, made since the command was proposed,
// waits for. The gateway knows a request's environment, by the operation that gave it its grants.
std::optional<std::string> approval_at_gateway(const Request& request,
                                               const std::string& operation_id) {
  const Records& records = request.backend().records;
  const OperationFilter filter{.state = OperationState::awaiting_approval,
                               .limit = most_held_considered};
  const std::vector<OperationSummary> waiting = records.operations(request.agent(), filter);
  if (waiting.empty()) {
    return std::nullopt;
  }
  const Operation command = records.operation(request.agent(), operation_id);
  for (const OperationSummary& one : waiting) {
    if ((command.proposal.exec() == nullptr && !command.proposal.is_on_screen()) ||
        one.created_at < command.created_at) {
      break;
    }
    const Operation held = records.operation(request.agent(), one.operation_id);
    const std::optional<Operation> sender = sender_of(request, held);
    if (sender && sender->environment_id == command.environment_id) {
      return held.approval_id;
    }
  }
  return std::nullopt;
}

void add_output(std::string& text, std::string_view name, const OutputExcerpt& output) {
  if (output.bytes == 0) {
    return;
  }
  text.append("\n").append(name);
  if (output.omitted_bytes > 0 && output.artifact_id) {
    text += " (an excerpt; read_artifact " + *output.artifact_id + " has all " +
            std::to_string(output.bytes) + " bytes)";
  }
  text.append(":\n").append(output.text, 0, output.text.find_last_not_of('\n') + 1);
}

void add_files(std::string& text, const Observation& observation) {
  for (const Change& change : observation.changes) {
    text.append("\n").append(name_of(change.change)).append(" " + printable(change.path));
  }
  if (observation.omitted_changes > 0) {
    text += "\nand " + count_of(observation.omitted_changes, "more change");
  }
  for (const ArtifactRef& artifact : observation.artifacts) {
    if (artifact.kind == ArtifactKind::file || artifact.kind == ArtifactKind::patch ||
        artifact.kind >= ArtifactKind::check_log) {
      text += "\nartifact " + artifact.artifact_id + ": " + printable(artifact.path) + ", " +
              count_of(artifact.size, "byte");
    }
  }
}

// What a page check has found is the page's text, and the summary quotes it.
void fence_page_checks(Observation& observation) {
  bool is_quoted = false;
  for (CheckResult& check : observation.checks) {
    if (check.type == PageCheck::type && !check.detail.empty()) {
      check.detail = fence(check.detail);
      is_quoted = is_quoted || check.status != CheckStatus::passed;
    }
  }
  if (is_quoted) {
    observation.summary = fence(observation.summary);
  }
}

// For clients that show a model only the text.
std::string in_words(const Outcome& outcome) {
  const Observation& observation = outcome.observation;
  std::string text = observation.summary + "\noperation " + observation.operation_id + ": " +
                     std::string(name_of(observation.state)) + ", " +
                     std::string(name_of(observation.verdict));
  if (observation.result) {
    add_output(text, "stdout", observation.result->standard_output);
    add_output(text, "stderr", observation.result->standard_error);
  }
  if (outcome.output_so_far) {
    text += "\nlatest output:\n" + *outcome.output_so_far;
  }
  for (const CheckResult& check : observation.checks) {
    text.append("\ncheck ").append(name_of(check.status)).append(": " + check.name);
    text += check.status == CheckStatus::passed || check.detail.empty() ? "" : "\n" + check.detail;
  }
  add_files(text, observation);
  for (const BlockedConnection& blocked : observation.blocked) {
    text += "\nblocked: " + printable(blocked.host) + ":" + std::to_string(blocked.port);
  }
  text += warnings_in_words(own_warnings(observation));
  return outcome.next_step ? text + "\nnext: " + *outcome.next_step : text;
}

}  // namespace

Clock::time_point deadline_after(std::optional<std::uint64_t> wait_seconds) {
  if (wait_seconds > longest_wait_seconds) {
    refuse_input("`wait_seconds` may be at most " + std::to_string(longest_wait_seconds));
  }
  return Clock::now() + std::chrono::seconds(wait_seconds.value_or(usual_wait_seconds));
}

Duration timeout_within(const McpCeiling& ceiling, std::optional<std::uint64_t> seconds) {
  const Duration most = ceiling.timeout.value_or(default_timeout);
  const auto most_seconds = static_cast<std::uint64_t>(most / std::chrono::seconds(1));
  if (seconds > most_seconds) {
    throw Error(ErrorKind::forbidden, "a command may run for at most " + format_duration(most) +
                                          "; only the user can raise that, with --timeout");
  }
  return seconds ? Duration(std::chrono::seconds(*seconds)) : most;
}

void require_allowed_as_action(const Request& request, const Proposal& proposal,
                               const std::string& check) {
  const Decision decision = request.backend().harness.preview(request.agent(), proposal);
  if (decision.effect != Effect::allow) {
    throw Error(ErrorKind::forbidden,
                "nothing was verified: " + in_backticks(check, 200) +
                    " cannot be a check of yours, since the rule " +
                    in_backticks(decision.rule_id) +
                    (decision.effect == Effect::ask ? " asks for approval of" : " denies") +
                    (proposal.exec() != nullptr ? " it as a command" : " it as a step"));
  }
}

std::string await_environment(Request& request) {
  const Clock::time_point deadline = deadline_after(std::nullopt);
  const std::shared_future<std::string> environment = request.client().environment(request.agent());
  while (environment.wait_for(interval_of_looking) != std::future_status::ready) {
    request.report([] { return "the environment is being prepared"; });
    request.wait(-1, Clock::now());
    if (Clock::now() >= deadline) {
      throw Error(ErrorKind::unavailable,
                  "the environment is still being prepared, and nothing was done; call again");
    }
  }
  request.wait(-1, Clock::now());
  return environment.get();
}

std::shared_ptr<LiveOperation> propose(Request& request, Proposal proposal) {
  proposal.labels = request.ceiling().terms.labels;
  proposal.labels[mcp_label] = request.ceiling().terms.name;
  return request.backend().harness.submit(request.agent(), std::move(proposal)).operation;
}

std::shared_ptr<LiveOperation> propose_inside(Request& request, Proposal proposal) {
  validate_action(proposal.action);
  proposal.environment = {.reference = await_environment(request)};
  std::shared_ptr<LiveOperation> operation = propose(request, std::move(proposal));
  request.client().answer_for(operation);
  return operation;
}

Operation require_own(const Request& request, const std::string& operation_id) {
  Operation operation = request.backend().records.operation(request.agent(), operation_id);
  const std::optional<Operation> sender = sender_of(request, operation);
  const auto& labels = (sender ? *sender : operation).proposal.labels;
  const auto label = labels.find(mcp_label);
  if (label == labels.end() || label->second != request.ceiling().terms.name) {
    throw Error(ErrorKind::not_found, "there is no operation " + in_backticks(operation_id, 140));
  }
  return operation;
}

bool has_page_text(const Request& request, const Operation& operation) {
  static constexpr auto of_screens = names("browser", "visual", "desktop");
  const CallAction* call = operation.proposal.call();
  // A call has the channel of its last route, and the report of an earlier one too.
  return operation.proposal.is_on_screen() || operation.screen.page || operation.screen.desktop ||
         std::ranges::count(of_screens, operation.channel) > 0 ||
         (call != nullptr && call->request &&
          request.client().equipment(request.agent()).kind != EnvironmentKind::code);
}

void await(Request& request, LiveOperation& operation, Clock::time_point deadline,
           OnAbandon on_abandon, OnApproval on_approval) {
  const std::shared_ptr<const Wakeup> change = operation.watch();
  Clock::time_point next_question = Clock::now() + interval_of_asking_gateway;
  try {
    while (true) {
      change->clear();
      const LiveOperation::Progress progress = operation.progress();
      if (progress.finished || Clock::now() >= deadline ||
          (progress.approval_id && on_approval == OnApproval::answer)) {
        return;
      }
      if (on_approval == OnApproval::answer && Clock::now() >= next_question) {
        if (approval_at_gateway(request, operation.operation_id())) {
          return;
        }
        next_question = Clock::now() + interval_of_asking_gateway;
      }
      request.report([&] { return status_of(operation); });
      request.wait(change->descriptor(), deadline);
    }
  } catch (const Abandoned&) {
    if (on_abandon == OnAbandon::cancel && !request.leave_running(operation)) {
      request.backend().harness.cancel(request.agent(), operation.operation_id());
    }
    throw;
  }
}

Outcome outcome_now(const Request& request, const LiveOperation& operation) {
  const Operation record =
      operation.progress().finished
          ? as_seen_by(request.agent(), *operation.wait())
          : request.backend().records.operation(request.agent(), operation.operation_id());
  const bool is_running = record.state == OperationState::running;
  Outcome outcome{observe(record)};
  std::ranges::move(request.client().take_notes(),
                    std::back_inserter(outcome.observation.warnings));
  outcome.next_step = next_step_after(
      record, outcome.observation, request.ceiling(),
      is_running ? approval_at_gateway(request, operation.operation_id()) : std::nullopt);
  outcome.has_page_text = has_page_text(request, record);
  if (!outcome.has_page_text) {
    fence_page_checks(outcome.observation);
  }
  if (is_running && !outcome.has_page_text) {
    outcome.output_so_far = tail_of(operation, Stream::standard_output, tail_while_running) +
                            tail_of(operation, Stream::standard_error, tail_while_running);
  }
  return outcome;
}

std::vector<std::string> own_warnings(const Observation& observation) {
  std::vector<std::string> warnings = observation.warnings;
  std::erase_if(warnings, [&](const std::string& warning) {
    return std::ranges::count(observation.host_warnings, warning) > 0;
  });
  return warnings;
}

std::string warnings_in_words(const std::vector<std::string>& warnings) {
  std::string text;
  for (const std::string& warning : warnings) {
    text += "\nwarning: " + warning;
  }
  return text;
}

bool is_failure(const Observation& observation) {
  using enum OperationState;
  if (observation.state != completed) {
    return observation.state == denied || observation.state == not_executed ||
           observation.state == cancelled || observation.state == unknown ||
           observation.state == needs_human;
  }
  if (observation.verdict != Verdict::unverified) {
    return observation.verdict != Verdict::verified;
  }
  return observation.result && !observation.result->ending.succeeded();
}

ToolResult outcome_of(Request& request, const LiveOperation& operation) {
  const Outcome outcome = outcome_now(request, operation);
  if (outcome.has_page_text) {
    return structured_step_result(request, operation, outcome);
  }
  return {in_words(outcome), to_json(outcome), is_failure(outcome.observation)};
}

}  // namespace provost::mcp
