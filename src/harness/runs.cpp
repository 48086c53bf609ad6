#include "harness/runs.h"

#include <algorithm>
#include <ranges>

#include "base/elsewhere.h"
#include "base/hash.h"
#include "base/ids.h"
#include "base/text.h"
#include "contract/json.h"
#include "control/secrets/redaction/redactor.h"
#include "harness/living/environments.h"
#include "harness/observe.h"
#include "harness/records.h"
#include "harness/reruns/repetition.h"
#include "harness/venue.h"
#include "verifier/verify.h"

namespace provost {
namespace {

bool succeeded(const Operation& operation) {
  const bool exited_well = !operation.result || operation.result->ending.succeeded();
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
  task.resume = false;
  task.resume_in.clear();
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

std::optional<RunVersions> versions_of(const Operation& operation) {
  if (!operation.manifest) {
    return std::nullopt;
  }
  const Manifest& manifest = *operation.manifest;
  return RunVersions{manifest.template_version,       manifest.image_digest,
                     manifest.browser_version,        manifest.dependency_lock_hash,
                     manifest.network_policy_version, manifest.provider_version};
}

// A Run that is `running` in this daemon.
class Progression {
 public:
  Progression(Services& services, Harness& harness, Task task, RunCheckpoint run)
      : services_(services), harness_(harness), task_(std::move(task)), run_(std::move(run)) {}

  // Passes over the steps that have succeeded, and prepares the environment of the others. Throws
  // `conflict` if the next one could repeat an effect.
  void take_up() {
    std::shared_ptr<const Operation> finished;
    std::shared_ptr<const Operation> unfinished;
    for (; next_ < run_.steps.size(); ++next_) {
      unfinished = outcome_of(run_.steps[next_]);
      if (!unfinished || !succeeded(*unfinished)) {
        break;
      }
      // A call leaves the workspace as the step before it did.
      finished = unfinished->proposal.call() == nullptr ? unfinished : finished;
      unfinished = nullptr;
    }
    choose_environment(finished.get(), unfinished.get());
    if (unfinished) {
      require_repeatable(*unfinished);
      options_.retry_of = unfinished->operation_id;
    }
  }

  void go(const Harness::StepListener& on_step) {
    capture_if_asked();
    for (; next_ < task_.steps.size(); ++next_) {
      Proposal proposal = task_.proposal_for(task_.steps[next_]);
      proposal.operation_id = new_id("op");
      run_.steps[next_].operation_id = proposal.operation_id;
      store(services_, run_);
      const bool is_call = proposal.call() != nullptr;
      if (const std::string begun_on = provider_in(*options_.slot); !is_call && !begun_on.empty()) {
        proposal.environment.origin.provider = begun_on;
      }
      SubmitOptions options = options_;
      // A call needs no sandbox, but shares the task's place under the quotas if there is one.
      options.slot = is_call && !place_of(*options_.slot) ? nullptr : options.slot;
      options.starting_patch = is_call ? std::nullopt : options.starting_patch;
      const Submission submission = harness_.submit(run_.caller, std::move(proposal), options);
      options_ = {.slot = options_.slot,
                  .starting_patch = is_call ? options_.starting_patch : std::nullopt,
                  .is_later_step = true};
      if (on_step) {
        on_step(task_.steps[next_], submission);
      }
      const std::shared_ptr<const Operation> outcome = submission.operation->wait();
      run_.versions = run_.versions ? run_.versions : versions_of(*outcome);
      if (!succeeded(*outcome)) {
        end(RunState::stopped);
        return;
      }
      stay_with(*outcome);
    }
    end(RunState::completed);
  }

  void end(RunState state) {
    run_.state = state;
    store(services_, run_);
  }

 private:
  // The steps share a sandbox, so its base is chosen before the first.
  void capture_if_asked() {
    std::vector<Proposal> proposals;
    for (const TaskStep& step : task_.steps | std::views::drop(next_)) {
      if (!std::holds_alternative<CallAction>(step.action)) {
        proposals.push_back(task_.proposal_for(step));
      }
    }
    harness_.capture_if_asked(run_.caller, proposals, task_.environment);
  }

  // In a living environment, a step may have outlived the daemon that began it.
  std::shared_ptr<const Operation> outcome_of(const RunStep& step) const {
    const std::string& tenant = run_.caller.tenant;
    if (!step.operation_id || !services_.ledger.find_subject(tenant, *step.operation_id)) {
      return nullptr;
    }
    const std::string id = harness_.follow(run_.caller, *step.operation_id)->wait()->operation_id;
    Operation operation = services_.ledger.find(tenant, id).value();
    if (operation.expired_at) {
      refuse("retention has removed the record of its step " + in_backticks(step.name));
    }
    return std::make_shared<const Operation>(std::move(operation));
  }

  // A name may come to mean another environment, a tag another image, and no name another provider.
  void stay_with(const Operation& operation) {
    if (!operation.proposal.environment.reference.empty() && operation.environment_id) {
      task_.environment = {.reference = *operation.environment_id};
    } else if (operation.proposal.call() == nullptr) {
      EnvironmentSpec& spec = task_.environment;
      if (operation.boundary) {
        spec.origin.provider = operation.provenance.provider;
      }
      const bool has_usual_image =
          operation.boundary && spec.origin.provider != local_provider_name;
      if (!spec.origin.image && (has_usual_image || !(spec.template_name + spec.image).empty())) {
        pin_image(services_, operation, spec);
      }
    }
  }

  void choose_environment(const Operation* finished, const Operation* unfinished) {
    if (!task_.resume_in.empty()) {
      task_.environment = {
          .reference = harness_.environments().find(run_.caller, task_.resume_in)->environment_id};
      return;
    }
    if (const Operation* last = finished != nullptr ? finished : unfinished) {
      stay_with(*last);
    }
    // A step's patch holds those of the steps before it.
    const Artifact* patch =
        finished == nullptr ? nullptr : finished->find_artifact(ArtifactKind::patch);
    if (patch != nullptr && task_.environment.reference.empty()) {
      options_.starting_patch = *patch;
    }
  }

  void require_repeatable(const Operation& operation) const {
    std::optional<std::string> objection = outside_effect(services_, operation);
    if (!never_started(operation) && !only_looks(operation.proposal.action) &&
        operation.environment_id == task_.environment.reference) {
      objection = "its living environment still holds what it did; `--resume-in` names another";
    }
    if (objection) {
      refuse("its step " + in_backticks(run_.steps[next_].name) + " (" + operation.operation_id +
             ", " + std::string(name_of(operation.state)) +
             ") is not run a second time: " + *objection);
    }
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    throw Error(ErrorKind::conflict, "the run " + run_.run_id + " cannot go on, because " + cause);
  }

  Services& services_;
  Harness& harness_;
  Task task_;
  RunCheckpoint run_;
  std::size_t next_ = 0;
  SubmitOptions options_{.slot = new_environment_slot()};
};

// `run` is as it was before this daemon took it.
void carry_on(Services& services, Harness& harness, Task task, RunCheckpoint run,
              const Harness::StepListener& on_step) {
  RunState state_on_error = std::exchange(run.state, RunState::running);
  const bool is_resumed = task.resume;
  Progression progression(services, harness, std::move(task), std::move(run));
  try {
    if (is_resumed) {
      progression.take_up();
    }
    state_on_error = RunState::stopped;
    progression.go(on_step);
  } catch (const Elsewhere& elsewhere) {
    // Steps may have run, so the task must not be passed on.
    progression.end(state_on_error);
    throw Error(elsewhere.kind(), elsewhere.what());
  } catch (const std::exception&) {
    progression.end(state_on_error);
    throw;
  }
}

std::optional<RunCheckpoint> reopen(Services& services, const RunCheckpoint& run) {
  Transaction transaction = services.database.begin();
  std::optional<RunCheckpoint> before =
      services.runs.reopen(transaction, run.caller.tenant, run.run_id);
  transaction.commit();
  return before;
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

bool is_awaited(const Operation& operation) {
  return operation.state == OperationState::awaiting_approval ||
         operation.state == OperationState::needs_human ||
         (operation.state == OperationState::unknown && operation.proposal.call() != nullptr);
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

RunReport run_steps(Services& services, Harness& harness, const Identity& caller, Task task,
                    const Harness::StepListener& on_step) {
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
  if (!task.resume && begin(services, run)) {
    carry_on(services, harness, std::move(task), run, on_step);
    return read_run(services, caller, run.run_id);
  }
  const std::optional<RunCheckpoint> first = services.runs.find(caller.tenant, run.run_id);
  if (!first) {
    throw Error(ErrorKind::not_found, "there is no run " + run.run_id + " to resume");
  }
  if (first->caller != caller || first->task_hash != run.task_hash) {
    throw Error(ErrorKind::conflict, "the run id " + run.run_id +
                                         " is in use for another task or subject; nothing was run");
  }
  if (std::optional<RunCheckpoint> before = task.resume ? reopen(services, run) : std::nullopt) {
    carry_on(services, harness, std::move(task), std::move(*before), on_step);
  }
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
  RunReport report{.run_id = run_id, .state = run->state, .versions = run->versions};
  bool all_succeeded = true;
  for (const RunStep& step : run->steps) {
    std::optional<Operation> operation =
        step.operation_id ? services.ledger.find(caller.tenant, *step.operation_id) : std::nullopt;
    if (operation && operation->duplicate_of) {
      operation = services.ledger.find(caller.tenant, *operation->duplicate_of);
    }
    all_succeeded = all_succeeded && operation && succeeded(*operation);
    if (operation) {
      report.state = is_awaited(*operation) ? RunState::waiting : report.state;
      report.versions = report.versions ? report.versions : versions_of(*operation);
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
