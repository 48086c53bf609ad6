#include "harness/reruns/reruns.h"

#include <set>
#include <thread>

#include "base/text.h"
#include "harness/harness.h"
#include "harness/manifest_sources.h"
#include "harness/package_lists.h"
#include "harness/records.h"
#include "harness/reruns/repetition.h"
#include "harness/reruns/replay.h"
#include "harness/services.h"

namespace provost {
namespace {

bool has_unkept_input(const Operation& operation) {
  const auto* file = std::get_if<FileAction>(&operation.proposal.action);
  return (operation.result && operation.result->streamed_input_hash) ||
         (file != nullptr && !file->content &&
          (file->verb == FileVerb::write || file->verb == FileVerb::unpack));
}

std::optional<std::string> objection_to_retry(Services& services, const Operation& operation) {
  const Proposal& proposal = operation.proposal;
  if (is_in_flight(operation.state) || operation.state == OperationState::awaiting_approval) {
    return "it is still " + std::string(name_of(operation.state));
  }
  if (std::holds_alternative<LifecycleAction>(proposal.action)) {
    return "it belongs to the lifecycle of an environment or to a build; give that command again";
  }
  if (const CallAction* call = proposal.call();
      call != nullptr && (call->request || !call->compensates.empty())) {
    return call->request ? "a sandbox made it, and only that can send it again"
                         : "it is a compensation; `provost op compensate` tries again";
  }
  if (operation.replay_of) {
    return "it is part of a replay; replay again";
  }
  if (services.runs.find(operation.caller.tenant, operation.run_id)) {
    return "it is a step of a task; `provost task run FILE --run-id " + operation.run_id +
           " --resume` goes on with that";
  }
  if (has_unkept_input(operation)) {
    return "its standard input was streamed, and is not kept";
  }
  if (!proposal.environment.reference.empty() && !never_started(operation) &&
      !only_looks(proposal.action)) {
    return "it ran in the living environment " + proposal.environment.reference +
           ", which still holds what it did";
  }
  return outside_effect(services, operation);
}

bool is_running_task(Services& services, const Identity& caller, const std::string& run_id) {
  const std::optional<RunCheckpoint> run = services.runs.find(caller.tenant, run_id);
  return run && run->state == RunState::running &&
         (caller.role != Role::agent || run->caller == caller);
}

// A call that would be sent again, a hand-off that somebody could take up, or an overdue job.
bool may_still_act(const Operation& operation) {
  return operation.proposal.call() != nullptr && !operation.call.cancel_requested &&
         (operation.state == OperationState::unknown || !operation.started_at ||
          operation.call.applied == true);
}

// Tells all before it waits for any, so that their grace periods overlap.
void cancel_once(Services& services, Harness& harness, const Identity& caller,
                 const Cancellation& which,
                 std::vector<std::shared_ptr<const Operation>>& outcomes) {
  std::set<std::string> ids;
  // In the order of an operation's life, so that none slips between two queries.
  for (const OperationState state :
       {OperationState::awaiting_approval, OperationState::authorized, OperationState::running,
        OperationState::cancelling, OperationState::unknown, OperationState::needs_human}) {
    for (const OperationSummary& operation :
         Records(services).operations(caller, {.run_id = which.run_id,
                                               .state = state,
                                               .labels = which.labels,
                                               .limit = Ledger::longest_list})) {
      if (is_in_flight(state) || state == OperationState::awaiting_approval ||
          may_still_act(Records(services).operation(caller, operation.operation_id))) {
        ids.insert(operation.operation_id);
      }
    }
  }
  for (const std::string& id : ids) {
    harness.attach(caller, id)->interrupts().cancel();
  }
  for (const std::string& id : ids) {
    outcomes.push_back(harness.cancel(caller, id));
  }
}

}  // namespace

Submission Reruns::retry(const Identity& caller, const std::string& operation_id) {
  const Records records(services_);
  records.operation(caller, operation_id);
  // The whole record, since what an agent is not shown counts too.
  const Operation operation = services_.ledger.find(caller.tenant, operation_id).value();
  const std::string attempt_id = next_attempt_id(operation_id);
  if (const std::optional<Operation> attempt = services_.ledger.find(caller.tenant, attempt_id)) {
    if (attempt->retry_of != operation_id || !may_see(caller, *attempt)) {
      throw Error(ErrorKind::conflict, "the id of the next attempt, " + attempt_id +
                                           ", is in use for something else; nothing was run");
    }
    return {harness_.follow(caller, attempt_id), false};
  }
  Proposal proposal = sent_proposal(services_, operation);
  if (const std::optional<std::string> objection = objection_to_retry(services_, operation)) {
    throw Error(ErrorKind::conflict, operation_id + " is not retried, because " + *objection);
  }
  proposal.operation_id = attempt_id;
  proposal.run_id = operation.run_id;
  std::string& reference = proposal.environment.reference;
  if (reference.empty()) {
    pin_image(services_, operation, proposal.environment);
  } else {
    reference = operation.environment_id.value_or(reference);
  }
  return harness_.submit(caller, std::move(proposal), SubmitOptions{.retry_of = operation_id});
}

ReplayReport Reruns::replay(const Identity& caller, const ReplayRequest& request,
                            const ReplayWatcher& watcher) {
  request.validate();
  return run_replay(services_, harness_, caller, request, watcher);
}

std::vector<std::shared_ptr<const Operation>> Reruns::cancel(const Identity& caller,
                                                             const Cancellation& which) {
  which.validate();
  std::vector<std::shared_ptr<const Operation>> outcomes;
  cancel_once(services_, harness_, caller, which, outcomes);
  std::set<std::string> runs;
  for (const std::shared_ptr<const Operation>& outcome : outcomes) {
    runs.insert(outcome->run_id);
  }
  if (which.run_id && which.labels.empty()) {
    runs.insert(*which.run_id);
  }
  // A task may have been between two steps.
  const Time deadline = now() + std::chrono::seconds(10);
  for (const std::string& run_id : runs) {
    while (is_running_task(services_, caller, run_id) && now() < deadline) {
      cancel_once(services_, harness_, caller, {run_id, which.labels}, outcomes);
      std::this_thread::sleep_for(Duration(5));
    }
  }
  return outcomes;
}

Manifest Reruns::manifest(const Identity& caller, const std::string& id) {
  const Records records(services_);
  std::vector<OperationSummary> steps;
  if (!services_.ledger.find_subject(caller.tenant, id)) {
    steps = records.operations(caller, {.run_id = id, .limit = Ledger::longest_list});
  }
  Operation operation = records.operation(caller, steps.empty() ? id : steps.back().operation_id);
  if (!operation.manifest) {
    throw Error(ErrorKind::not_found,
                "the operation " + operation.operation_id +
                    " has no manifest: it was denied, has expired, or is from an earlier version");
  }
  return std::move(*operation.manifest);
}

json::value Reruns::fetched_packages(const Identity& caller, const std::string& id) {
  return provost::fetched_packages(services_, caller, id);
}

PackageList Reruns::packages(const Identity& caller, const std::string& id) {
  std::optional<PackageList> list =
      find_packages(services_.database, caller.tenant, manifest(caller, id).dependencies_hash);
  if (!list) {
    throw Error(ErrorKind::not_found,
                "no packages are known for " + id + ": its system has no database of dpkg or apk");
  }
  return std::move(*list);
}

}  // namespace provost
