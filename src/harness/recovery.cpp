#include "harness/recovery.h"

#include <algorithm>
#include <set>

#include "base/log.h"
#include "harness/operation_network.h"
#include "harness/outcome.h"
#include "harness/saving.h"

namespace provost {
namespace {

// Those that the command was shown, and whose values only the daemon that died knew.
std::set<std::string> forgotten_secrets(Services& services, const Operation& operation) {
  const std::vector<std::string>& exposed = operation.proposal.environment.grants.exposed_secrets;
  std::set<std::string> names(exposed.begin(), exposed.end());
  std::erase_if(names, [&](const std::string& name) {
    const std::optional<SecretRecord> secret = services.secrets.find(operation.caller.tenant, name);
    return secret && !secret->binding.vault && !secret->binding.oauth &&
           secret->created_at < operation.created_at;
  });
  return names;
}

void salvage(Services& services, Operation& operation, HeldEnvironment& environment) {
  const std::string prefix = spool_prefix(environment.record().environment_id, operation);
  try {
    environment.stop();
    operation.ended_at = now();
    operation.network_events = recover_network_events(services.blobs, prefix);
    for (const Stream stream : both_streams) {
      if (const auto blob = services.blobs.adopt(CommandLog::spool_name(prefix, stream))) {
        add_output_artifact(operation, stream, *blob);
      }
    }
    if (!services.provider.find_files(environment.record().environment_id)) {
      throw Error("the environment ended with the daemon");
    }
    save_workspace(operation, {}, environment, services, forgotten_secrets(services, operation));
  } catch (const std::exception& error) {
    operation.trace.push_back({"save", Stage::artifacts, now(), error.what()});
    keep_unsaved(operation, environment, error.what());
  }
}

Verdict verdict_without_checking(const Operation& operation) {
  const bool has_checks =
      !operation.proposal.checks.empty() || !operation.decision.required_checks.empty();
  return has_checks ? Verdict::inconclusive : Verdict::unverified;
}

void settle(Services& services, Operation operation) {
  const OperationState from = operation.state;
  std::optional<HeldEnvironment> environment;
  if (from == OperationState::authorized) {
    operation.state = OperationState::not_executed;
    operation.reason = "the daemon stopped before the command was dispatched";
    operation.retryable = true;
  } else if (operation.result) {
    operation.state = state_after(operation.result->ending);
    operation.evidence = {execution_evidence(operation)};
    operation.verdict = verdict_without_checking(operation);
    operation.warnings.emplace_back("the daemon stopped before it had recorded a verdict");
    const std::string environment_id = operation.environment_id.value_or("");
    // The journal also has what the checks tried.
    std::vector<NetworkEvent> journal =
        recover_network_events(services.blobs, spool_prefix(environment_id, operation));
    std::ranges::copy_if(journal, std::back_inserter(operation.network_events),
                         [](const NetworkEvent& event) { return event.check.has_value(); });
    // All that it left is saved, so there is nothing to keep it in quarantine for.
    if (auto record = services.environments.find(operation.caller.tenant, environment_id);
        record && record->state == EnvironmentState::quarantined) {
      record->state = EnvironmentState::stopped;
      record->problem.reset();
      environment.emplace(services, std::move(*record));
    }
  } else {
    operation.state = OperationState::unknown;
    operation.reason =
        "the daemon stopped after the command was dispatched, and before its outcome was recorded";
    operation.verdict = verdict_without_checking(operation);
    const std::string environment_id = operation.environment_id.value_or("");
    if (auto record = services.environments.find(operation.caller.tenant, environment_id)) {
      salvage(services, operation, environment.emplace(services, std::move(*record)));
    }
  }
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

// Returns the ids of those that stay in quarantine.
std::set<std::string> clean_up_environments(Services& services) {
  const std::vector<std::string> listed = services.provider.list();
  std::set<std::string> unrecorded(listed.begin(), listed.end());
  std::set<std::string> kept;
  for (EnvironmentRecord& record : services.environments.not_destroyed()) {
    unrecorded.erase(record.environment_id);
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

}  // namespace

void recover(Services& services) {
  for (Operation& operation : services.ledger.abandoned()) {
    log_line("recovering the operation " + operation.operation_id);
    settle(services, std::move(operation));
  }
  const std::set<std::string> quarantined = clean_up_environments(services);
  for (const std::string& name : services.blobs.spool_names()) {
    if (!quarantined.contains(name.substr(0, name.find('.')))) {
      services.blobs.discard(name);
    }
  }
  Transaction transaction = services.database.begin();
  services.runs.interrupt_abandoned(transaction);
  transaction.commit();
}

}  // namespace provost
