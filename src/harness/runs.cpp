#include "harness/runs.h"

#include <algorithm>
#include <ranges>

#include "base/hash.h"
#include "base/ids.h"
#include "contract/json.h"
#include "control/secrets/redaction/redactor.h"
#include "harness/observe.h"
#include "harness/records.h"
#include "verifier/verify.h"

namespace provost {
namespace {

bool succeeded(const Operation& operation) {
  const bool exited_well = operation.result && operation.result->ending.succeeded();
  // Without the step's files saved, a later step's patch could not be trusted to hold them.
  const bool chain_held = std::ranges::none_of(
      operation.trace, [](const TraceStep& step) { return step.failure.has_value(); });
  return operation.state == OperationState::completed && chain_held &&
         (operation.verdict == Verdict::verified ||
          (operation.verdict == Verdict::unverified && exited_well));
}

// As for a proposal, the caller's PATH does not make it another request.
std::string hash_of(Task task) {
  task.environment.tool_path.clear();
  return sha256(canonical_json(to_json(task, Emit::set_only)));
}

void store(Services& services, const RunCheckpoint& run) {
  Transaction transaction = services.database.begin(
      run.state == RunState::running ? Durability::deferred : Durability::synced);
  services.runs.update(transaction, run);
  transaction.commit();
}

bool begin(Services& services, const RunCheckpoint& run) {
  Transaction transaction = services.database.begin();
  const bool is_new = services.runs.create(transaction, run);
  transaction.commit();
  return is_new;
}

RunState run_in_turn(Services& services, const Task& task, RunCheckpoint& run,
                     const StepRunner& run_step) {
  for (std::size_t index = 0; index < task.steps.size(); ++index) {
    Proposal proposal = task.proposal_for(task.steps[index]);
    proposal.operation_id = new_id("op");
    run.steps[index].operation_id = proposal.operation_id;
    store(services, run);
    if (!succeeded(*run_step(task.steps[index], std::move(proposal)))) {
      return RunState::stopped;
    }
  }
  return RunState::completed;
}

// Operations that share a run_id without being a task.
std::optional<RunCheckpoint> loose_run(Services& services, const Identity& caller,
                                       const std::string& run_id) {
  const std::vector<OperationSummary> operations =
      Records(services).operations(caller, {.run_id = run_id, .limit = 1000});
  RunCheckpoint run{.run_id = run_id, .caller = caller, .state = RunState::completed};
  for (const OperationSummary& operation : std::views::reverse(operations)) {
    run.steps.push_back({operation.command, operation.operation_id});
    run.state = is_in_flight(operation.state) ? RunState::running : run.state;
  }
  return operations.empty() ? std::nullopt : std::optional(run);
}

Verdict verdict_of(const RunReport& report, bool all_succeeded) {
  for (const Verdict bad : {Verdict::failed, Verdict::inconclusive}) {
    if (std::ranges::count(report.steps, std::optional(bad), &StepReport::verdict) > 0) {
      return bad;
    }
  }
  return all_succeeded ? report.steps.back().verdict.value_or(Verdict::unverified)
                       : Verdict::unverified;
}

}  // namespace

RunReport run_steps(Services& services, const Identity& caller, Task task,
                    const StepRunner& run_step) {
  task.validate();
  if (task.run_id.empty()) {
    task.run_id = new_id("run");
  }
  RunCheckpoint run{
      .run_id = task.run_id, .caller = caller, .task_hash = hash_of(task), .created_at = now()};
  for (const TaskStep& step : task.steps) {
    std::ranges::for_each(step.checks, validate_check_pattern);
    run.steps.push_back({redact(services.secrets.patterns(caller.tenant), step.name)});
  }
  if (!begin(services, run)) {
    const std::optional<RunCheckpoint> first = services.runs.find(caller.tenant, run.run_id);
    if (!first || first->caller != caller || first->task_hash != run.task_hash) {
      throw Error(
          ErrorKind::conflict,
          "the run id " + run.run_id + " is in use for another task or subject; nothing was run");
    }
    return read_run(services, caller, run.run_id);
  }
  try {
    run.state = run_in_turn(services, task, run, run_step);
  } catch (const std::exception&) {
    run.state = RunState::stopped;
    store(services, run);
    throw;
  }
  store(services, run);
  return read_run(services, caller, run.run_id);
}

RunReport read_run(Services& services, const Identity& caller, const std::string& run_id) {
  std::optional<RunCheckpoint> run = services.runs.find(caller.tenant, run_id);
  if (!run || (caller.role == Role::agent && run->caller != caller)) {
    run = loose_run(services, caller, run_id);
  }
  if (!run) {
    throw Error(ErrorKind::not_found, "there is no run " + run_id);
  }
  RunReport report{.run_id = run_id, .state = run->state};
  bool all_succeeded = true;
  for (const RunStep& step : run->steps) {
    const std::optional<Operation> operation =
        step.operation_id ? services.ledger.find(caller.tenant, *step.operation_id) : std::nullopt;
    all_succeeded = all_succeeded && operation && succeeded(*operation);
    if (operation) {
      report.steps.push_back({step.name, step.operation_id, operation->state, operation->verdict,
                              summarize(as_seen_by(caller, *operation))});
    } else {
      report.steps.push_back({.name = step.name, .summary = "not run"});
    }
  }
  report.verdict = verdict_of(report, all_succeeded);
  return report;
}

}  // namespace provost
