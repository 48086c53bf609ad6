#include "harness/recovery.h"

#include <algorithm>
#include <set>

#include "base/log.h"
#include "harness/calls/calls.h"
#include "harness/dispatcher.h"
#include "harness/operation_network.h"
#include "harness/outcome.h"
#include "harness/package_lists.h"
#include "harness/saving.h"

namespace provost {
namespace {

void salvage_output(Services& services, Operation& operation) {
  const std::string prefix = spool_prefix(operation.environment_id.value(), operation.operation_id);
  operation.network_events = recover_network_events(services.blobs, prefix);
  for (const Stream stream : both_streams) {
    if (const auto blob = services.blobs.adopt(CommandLog::spool_name(prefix, stream))) {
      add_output_artifact(operation, stream, *blob);
    }
  }
}

void salvage(Services& services, Operation& operation, HeldEnvironment& environment) {
  try {
    environment.stop();
    operation.ended_at = now();
    salvage_output(services, operation);
    if (!services.provider.find_files(environment.record().environment_id)) {
      throw Error("the environment ended with the daemon");
    }
    save_workspace(operation, {}, environment, services,
                   forgotten_secrets(services, environment.record()));
  } catch (const std::exception& error) {
    operation.trace.push_back({"save", Stage::artifacts, now(), error.what()});
    note_unsaved(operation, error.what(), quarantine(environment, error.what()));
  }
}

// Whether its environment is not its own to save and destroy.
bool is_visitor(const Operation& operation) {
  return !operation.proposal.environment.reference.empty() ||
         std::holds_alternative<LifecycleAction>(operation.proposal.action);
}

Verdict verdict_without_checking(const Operation& operation) {
  const bool has_checks =
      !operation.proposal.checks.empty() || !operation.decision.required_checks.empty();
  return has_checks ? Verdict::inconclusive : Verdict::unverified;
}

void settle_with_result(Services& services, Operation& operation) {
  operation.state = state_after(operation.result->ending);
  operation.evidence = {execution_evidence(operation)};
  operation.verdict = verdict_without_checking(operation);
  operation.warnings.emplace_back("the daemon stopped before it had recorded a verdict");
  // The journal also has what the checks tried.
  std::vector<NetworkEvent> journal = recover_network_events(
      services.blobs, spool_prefix(operation.environment_id.value_or(""), operation.operation_id));
  std::ranges::copy_if(journal, std::back_inserter(operation.network_events),
                       [](const NetworkEvent& event) { return event.check.has_value(); });
}

// Its checks start only after its changes are on record.
void settle_verification(Operation& operation) {
  const std::string reason = "the daemon stopped before it had recorded a verdict";
  operation.verdict = verdict_without_checking(operation);
  if (operation.ended_at) {
    operation.state = OperationState::completed;
    operation.warnings.push_back(reason);
  } else {
    operation.state = OperationState::not_executed;
    operation.reason = reason;
    operation.retryable = true;
  }
}

void settle_as_unknown(Services& services, Operation& operation, const std::string& obstacle) {
  operation.state = OperationState::unknown;
  operation.reason =
      "the daemon stopped after the command was dispatched, and before its outcome was recorded" +
      (obstacle.empty() ? "" : "; " + obstacle);
  operation.verdict = verdict_without_checking(operation);
  if (!is_visitor(operation)) {
    return;
  }
  try {
    salvage_output(services, operation);
  } catch (const std::exception& error) {
    operation.trace.push_back({"save", Stage::artifacts, now(), error.what()});
  }
}

// `obstacle` says why its command cannot be followed, if that was tried.
void settle(Services& services, Operation operation, const std::string& obstacle) {
  const OperationState from = operation.state;
  std::optional<EnvironmentRecord> own;
  if (!is_visitor(operation) && operation.environment_id) {
    own = services.environments.find(operation.caller.tenant, *operation.environment_id);
  }
  if (own && services.replicas.holder_of_environment(own->tenant, own->environment_id)) {
    operation.warnings.push_back("its changes are not saved: " + own->problem.value_or(""));
    own.reset();
  }
  std::optional<HeldEnvironment> environment;
  if (from == OperationState::authorized) {
    operation.state = OperationState::not_executed;
    operation.reason = "the daemon stopped before the command was dispatched";
    operation.retryable = true;
  } else if (operation.proposal.call() != nullptr) {
    mark_interrupted(operation);
  } else if (std::holds_alternative<VerifyAction>(operation.proposal.action)) {
    settle_verification(operation);
  } else if (operation.result) {
    settle_with_result(services, operation);
    // All that it left is saved, so there is nothing to keep it in quarantine for.
    if (own && own->state == EnvironmentState::quarantined) {
      own->state = EnvironmentState::stopped;
      own->problem.reset();
      environment.emplace(services, std::move(*own));
    }
  } else {
    settle_as_unknown(services, operation, obstacle);
    if (own) {
      salvage(services, operation, environment.emplace(services, std::move(*own)));
    }
  }
  add_package_list(services, operation);
  try {
    Transaction transaction = services.database.begin();
    if (environment) {
      services.environments.save(transaction, environment->record());
    }
    record_outcome(services, transaction, from, operation);
    transaction.commit();
  } catch (const std::exception& error) {
    if (environment) {
      environment->quarantine(error.what());
    }
    throw;
  }
}

// Returns the ids of those that stay: the living ones, and those in quarantine.
std::set<std::string> clean_up_environments(Services& services) {
  const std::vector<std::string> listed = services.provider.list();
  std::set<std::string> unrecorded(listed.begin(), listed.end());
  std::set<std::string> kept;
  for (EnvironmentRecord& record : services.environments.not_destroyed()) {
    unrecorded.erase(record.environment_id);
    if (record.purpose == Purpose::living) {
      kept.insert(record.environment_id);
      continue;
    }
    const bool has_files = services.provider.find_files(record.environment_id).has_value();
    if (record.state == EnvironmentState::quarantined && has_files) {
      kept.insert(record.environment_id);
    } else if (record.state == EnvironmentState::quarantined) {
      record.state = EnvironmentState::stopped;  // the operator has removed its files
    }
    const HeldEnvironment released(services, std::move(record));
  }
  for (const std::string& environment_id : unrecorded) {
    try {
      services.provider.destroy(environment_id);
    } catch (const std::exception& error) {
      log_line("cannot clean up " + environment_id + ": " + error.what());
    }
  }
  return kept;
}

// Its guest has kept it for a daemon that would ask how it ended.
void release_command(Environments& environments, const Operation& operation) {
  if (!is_visitor(operation) || operation.proposal.exec() == nullptr || !operation.result) {
    return;
  }
  try {
    environments.visit(operation.caller, operation.environment_id.value(), Need::follow)
        .sandbox()
        .forget(operation.operation_id);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a guest that has gone keeps nothing
  }
}

bool may_be_running(const Operation& operation) {
  return is_visitor(operation) && operation.proposal.exec() != nullptr && !operation.result &&
         operation.state != OperationState::authorized;
}

// A replica that comes back with the command still running would let nobody cancel it.
void follow_or_settle(Services& services, Dispatcher& dispatcher, Operation operation) {
  try {
    dispatcher.take_up(operation);
  } catch (const std::exception& error) {
    const std::string tenant = operation.caller.tenant;
    const std::string environment_id = operation.environment_id.value();
    if (const auto holder = services.replicas.holder_of_environment(tenant, environment_id)) {
      services.assignments.tell(holder->replica_id,
                                {Duty::stop_environment, tenant, environment_id,
                                 "nobody could follow its command " + operation.operation_id});
    }
    settle(services, std::move(operation), error.what());
  }
}

}  // namespace

void recover_operation(Services& services, Dispatcher& dispatcher, Operation operation) {
  if (may_be_running(operation)) {
    follow_or_settle(services, dispatcher, std::move(operation));
  } else {
    settle(services, operation, "");
    release_command(dispatcher.environments, operation);
  }
}

void recover(Services& services, Dispatcher& dispatcher) {
  std::vector<Operation> running;
  for (Operation& operation : services.ledger.abandoned()) {
    log_line("recovering the operation " + operation.operation_id);
    if (may_be_running(operation)) {
      running.push_back(std::move(operation));
    } else {
      recover_operation(services, dispatcher, std::move(operation));
    }
  }
  const std::set<std::string> kept = clean_up_environments(services);
  for (const std::string& name : services.blobs.spool_names()) {
    if (!kept.contains(name.substr(0, name.find('.')))) {
      services.blobs.discard(name);
    }
  }
  // Only now, since what these go on to make would look like something left over.
  for (Operation& operation : running) {
    follow_or_settle(services, dispatcher, std::move(operation));
  }
  Transaction transaction = services.database.begin();
  services.runs.interrupt_abandoned(transaction);
  transaction.commit();
}

}  // namespace provost
