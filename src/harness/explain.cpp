#include "harness/explain.h"

#include <algorithm>

#include "base/text.h"
#include "harness/observe.h"
#include "verifier/error_lines.h"
#include "verifier/wording.h"

namespace provost {
namespace {

constexpr std::size_t stage_count = names_of(Stage{}).size();
constexpr std::size_t longest_detail = 1000;

// A stage that has failed stays failed, and keeps the first reason given.
class Stages {
 public:
  Stages() {
    for (std::size_t index = 0; index < stage_count; ++index) {
      reports_.push_back({.stage = static_cast<Stage>(index)});
    }
  }

  void pass(Stage stage, std::string_view detail) { set(stage, StageStatus::ok, detail); }
  void fail(Stage stage, std::string_view detail) { set(stage, StageStatus::failed, detail); }

  const StageReport* first(StageStatus status) const {
    const auto found = std::ranges::find(reports_, status, &StageReport::status);
    return found == reports_.end() ? nullptr : &*found;
  }

  const std::vector<StageReport>& reports() const { return reports_; }

 private:
  void set(Stage stage, StageStatus status, std::string_view detail) {
    StageReport& report = reports_.at(static_cast<std::size_t>(stage));
    if (report.status != StageStatus::failed) {
      report = {stage, status, brief(detail, longest_detail)};
    }
  }

  std::vector<StageReport> reports_;
};

void read_admission(const Operation& operation, Stages& stages) {
  if (operation.state == OperationState::denied) {
    stages.fail(Stage::request, summarize(operation));
    return;
  }
  if (operation.state != OperationState::awaiting_approval) {
    stages.pass(Stage::request, "allowed by rule " + quote(operation.decision.rule_id));
  }
  const bool dispatched = operation.started_at || operation.result;
  if (dispatched || !operation.channel.empty()) {
    stages.pass(Stage::channel, "routed to the " + operation.channel + " channel");
  }
  if (dispatched || operation.boundary) {
    stages.pass(Stage::readiness, operation.proposal.call() != nullptr && !operation.boundary
                                      ? "it needs no environment"
                                      : "the environment was ready");
  }
  if (dispatched) {
    stages.pass(Stage::identity, "the ticket was good for " + operation.caller.subject());
    const NetworkLevel level = network_level_of(operation);
    stages.pass(Stage::network, operation.proposal.call() != nullptr
                                    ? "its route's own server"
                                    : "network: " + std::string(name_of(level)));
  }
}

bool ended_as_expected(const Operation& operation, const Ending& ending) {
  return ending.succeeded() || std::ranges::any_of(operation.checks, [](const CheckResult& check) {
           return check.type == ExitCodeCheck::type && check.status == CheckStatus::passed;
         });
}

const NetworkEvent* first_network_trouble(const Operation& operation) {
  const auto found = std::ranges::find_if(operation.network_events, [](const NetworkEvent& event) {
    return !event.check && !event.reason.empty();
  });
  return found == operation.network_events.end() ? nullptr : &*found;
}

void read_action(const Operation& operation, Stages& stages) {
  if (operation.state == OperationState::unknown || operation.state == OperationState::cancelled ||
      operation.state == OperationState::needs_human) {
    stages.fail(Stage::action, summarize(operation));
  }
  if (!operation.result) {
    if (operation.state == OperationState::completed) {
      stages.pass(Stage::action,
                  quote(join(words_of(operation.proposal.action), " ")) + " was done");
    }
    return;
  }
  const Ending& ending = operation.result->ending;
  const std::string ended =
      describe_ending_within(ending, operation.boundary, operation.proposal.timeout);
  if (ended_as_expected(operation, ending)) {
    stages.pass(Stage::action, ended);
    return;
  }
  const std::string lines = key_lines(*operation.result);
  stages.fail(Stage::action, lines.empty() ? ended : ended + ": " + lines);
  if (const NetworkEvent* event = first_network_trouble(operation)) {
    stages.fail(Stage::network,
                event->host + ":" + std::to_string(event->port) +
                    (event->allowed ? " was allowed, but "
                                    : " was blocked by " + quote(event->rule) + ": ") +
                    event->reason + "; the command then failed");
  } else if (ending.network_attempts > 0) {
    stages.fail(Stage::network, "the command made " + count_of(ending.network_attempts, "attempt") +
                                    " to reach the network, which is off, and then failed");
  }
}

void read_verdict(const Operation& operation, Stages& stages) {
  if (operation.verdict == Verdict::verified) {
    stages.pass(Stage::verification, count_of(operation.checks.size(), "check") + " passed");
  } else if (operation.verdict != Verdict::unverified) {
    const bool failed = operation.verdict == Verdict::failed;
    const auto check = std::ranges::find(operation.checks,
                                         failed ? CheckStatus::failed : CheckStatus::inconclusive,
                                         &CheckResult::status);
    std::string detail = "the verdict is " + std::string(name_of(operation.verdict));
    if (check != operation.checks.end()) {
      detail = "check " + quote(check->name) + (failed ? " failed" : " is inconclusive") +
               (check->restricted ? "" : ": " + check->detail);
    }
    stages.fail(Stage::verification, detail);
  } else if (operation.state == OperationState::completed) {
    stages.pass(Stage::verification, "no check was declared");
  }
  if (operation.result ? !is_in_flight(operation.state)
                       : operation.state == OperationState::completed) {
    stages.pass(Stage::artifacts, count_of(operation.artifacts.size(), "artifact") + " saved");
  }
}

void read_environment(const EnvironmentRecord& environment, Stages& stages) {
  const std::string problem = environment.problem.value_or("no reason was recorded");
  if (environment.state == EnvironmentState::quarantined) {
    stages.fail(Stage::artifacts, "the workspace is kept, because it was not saved: " + problem);
  } else if (environment.state == EnvironmentState::destroyed || environment.destroyed_at) {
    stages.pass(Stage::cleanup, "the environment is gone");
  } else if (environment.state == EnvironmentState::failed && !environment.ready_at) {
    stages.fail(Stage::readiness, problem);
  } else if (environment.problem) {
    stages.fail(Stage::cleanup, "the environment is not destroyed: " + problem);
  }
}

std::string advice_on_action(const Operation& operation) {
  const std::string& id = operation.operation_id;
  if (operation.state == OperationState::needs_human ||
      (operation.state == OperationState::unknown && operation.proposal.call() != nullptr)) {
    return "do not send it again; `provost op reconcile " + id +
           "` asks the target, and `provost op resolve " + id +
           " --applied|--absent` records what a person finds";
  }
  if (operation.state == OperationState::cancelled) {
    return "it was cancelled; run it again with a new operation id if it is still wanted";
  }
  const std::string logs = "`provost op logs " + operation.operation_id + "`";
  if (!operation.result) {
    return "it may have run, in whole or in part; read " + logs +
           " and look at what it acts on before you run it again with a new operation id";
  }
  switch (operation.result->ending.reason) {
    case EndReason::timeout:
      return "raise --timeout, or see in " + logs + " where it hung";
    case EndReason::memory_limit:
      return "raise --memory, or make the command use less";
    case EndReason::disk_limit:
      return "raise --disk, or make the command write less";
    case EndReason::pids_limit:
      return "raise --pids, or make the command start fewer processes";
    case EndReason::output_limit:
      return "raise the environment's `output_mb`, or make the command print less";
    default:
      return "read the command's output with " + logs;
  }
}

std::string advice_on_network(const Operation& operation) {
  const NetworkEvent* event = first_network_trouble(operation);
  if (event == nullptr || event->hint.empty()) {
    return "see network_events in `provost op show " + operation.operation_id + " --json`";
  }
  const std::string& living = operation.proposal.environment.reference;
  const bool is_flag = !living.empty() && event->hint.starts_with("--allow");
  return (is_flag ? "provost env update " + living + " " : "") + event->hint +
         "; `provost policy suggest " + operation.operation_id +
         "` gives rules for all that it tried";
}

std::string advice(Stage stage, const Operation& operation) {
  const std::string show = "`provost op show " + operation.operation_id + "`";
  switch (stage) {
    case Stage::request:
      return "change the request, or ask the owner of the policy about the rule";
    case Stage::channel:
      return "ask for a kind of action and environment that this version provides";
    case Stage::readiness:
      return "fix what the reason names; `provost doctor` tries each thing that a sandbox needs";
    case Stage::identity:
      return "submit it again with a new operation id, which gets a new ticket";
    case Stage::network:
      return advice_on_network(operation);
    case Stage::action:
      return advice_on_action(operation);
    case Stage::verification:
      return operation.verdict == Verdict::failed
                 ? "fix what the check found; " + show + " lists its logs"
                 : "remove what kept the check from an answer, and run it again; " + show +
                       " has the details";
    case Stage::artifacts:
      return "fix what the reason names, such as a full disk, and run it again";
    case Stage::cleanup:
      return "restart the daemon, which tries again; `provost doctor` checks the host";
  }
  return "";
}

}  // namespace

Explanation explain(const Operation& operation,
                    const std::optional<EnvironmentRecord>& environment) {
  Stages stages;
  for (const TraceStep& step : operation.trace) {
    if (step.failure && operation.state != OperationState::denied) {
      stages.fail(step.stage, *step.failure);
    }
  }
  read_admission(operation, stages);
  read_action(operation, stages);
  read_verdict(operation, stages);
  // What becomes of an environment that it only visits says nothing about the operation.
  if (environment && (environment->purpose == Purpose::living ||
                      !operation.proposal.environment.reference.empty())) {
    stages.pass(Stage::cleanup, "none is due: the environment outlasts the operation");
  } else if (environment) {
    read_environment(*environment, stages);
  }
  // After a crash no step has recorded a failure, so it is the first one that was not passed.
  const StageReport* unreached = stages.first(StageStatus::not_reached);
  if (operation.state == OperationState::not_executed && unreached != nullptr &&
      stages.first(StageStatus::failed) == nullptr) {
    stages.fail(unreached->stage, summarize(operation));
  }

  Explanation explanation{.operation_id = operation.operation_id, .stages = stages.reports()};
  if (const StageReport* failed = stages.first(StageStatus::failed)) {
    explanation.failed_stage = failed->stage;
    explanation.summary = std::string(name_of(failed->stage)) + ": " + failed->detail;
    explanation.next_step = advice(failed->stage, operation);
  } else if (is_in_flight(operation.state) ||
             operation.state == OperationState::awaiting_approval) {
    explanation.summary = "nothing has gone wrong so far: " + summarize(operation);
    explanation.next_step = operation.state == OperationState::awaiting_approval
                                ? "provost approval show " + operation.approval_id.value_or("")
                                : "wait for it to end";
  } else {
    explanation.summary = "nothing went wrong: " + summarize(operation);
  }
  return explanation;
}

}  // namespace provost
