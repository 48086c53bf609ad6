#include "cli/saved_changes.h"

#include "base/text.h"
#include "cli/approval_wait.h"
#include "cli/reply.h"
#include "contract/environment_json.h"

namespace provost::cli {
namespace {

EnvironmentRecord find_environment(Client& client, const std::string& name) {
  try {
    return read_reply<EnvironmentRecord>(client.get(environment_path(name)));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) {
      throw;
    }
    throw Error(ErrorKind::not_found,
                "there is no operation " + in_backticks(name, 140) + ", and no such environment");
  }
}

Operation save_now(Client& client, const EnvironmentRecord& environment) {
  const Proposal proposal{.action = VerifyAction{},
                          .environment = {.reference = environment.environment_id}};
  const Observation observation =
      outcome_after_approval({},
                             client.post("/v1/operations", to_json_text(proposal, Emit::set_only)))
          .observation;
  if (observation.state != OperationState::completed) {
    throw Error(ErrorKind::conflict,
                "cannot read what " + environment.title() + " has changed: " + observation.summary);
  }
  return client.operation(observation.operation_id);
}

Operation changes_of(Client& client, const EnvironmentRecord& environment) {
  if (environment.purpose != Purpose::living) {
    return client.operation(environment.operation_id);
  }
  if (!environment.is_gone()) {
    return save_now(client, environment);
  }
  if (!environment.final_operation_id) {
    throw Error(ErrorKind::conflict,
                environment.title() + " is " + std::string(name_of(environment.state)) +
                    (environment.discard ? ", and its changes were discarded"
                                         : ", and no changes of it were saved"));
  }
  return client.operation(*environment.final_operation_id);
}

}  // namespace

bool is_in_living_environment(const Operation& operation) {
  return !operation.proposal.environment.reference.empty() && operation.environment_id;
}

Operation operation_with_changes_of(Client& client, const std::string& name) {
  std::optional<Operation> operation = find_operation(client, name);
  // People give an environment and the operation that makes it the same name.
  const auto* lifecycle =
      operation ? std::get_if<LifecycleAction>(&operation->proposal.action) : nullptr;
  if (operation && lifecycle == nullptr) {
    return std::move(*operation);
  }
  const bool has_id = lifecycle != nullptr && !lifecycle->environment_id.empty();
  const std::string environment =
      has_id ? lifecycle->environment_id
             : (operation ? operation->environment_id.value_or(name) : name);
  return changes_of(client, find_environment(client, environment));
}

std::optional<Operation> find_operation(Client& client, const std::string& operation_id) {
  try {
    return client.operation(operation_id);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) {
      throw;
    }
    return std::nullopt;
  }
}

}  // namespace provost::cli
