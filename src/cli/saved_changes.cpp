#include "cli/saved_changes.h"

#include <thread>

#include "base/text.h"
#include "cli/approval_wait.h"
#include "cli/reply.h"
#include "contract/environment_json.h"
#include "contract/mcp_bridge.h"

namespace provost::cli {
namespace {

constexpr int most_attempts_to_save = 12;
constexpr Duration pause_before_saving_again(100);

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

// People take the changes just when an MCP client has left, which stops or destroys its
// environment. Nothing if that may be what it ran into.
std::optional<Operation> save_now(Client& client, const EnvironmentRecord& environment,
                                  int attempt) {
  const bool may_try_again =
      environment.terms.labels.contains(mcp_label) && attempt < most_attempts_to_save;
  const Proposal proposal{.action = VerifyAction{},
                          .environment = {.reference = environment.environment_id}};
  std::string reply;
  try {
    reply = client.post("/v1/operations", to_json_text(proposal, Emit::set_only));
  } catch (const Error& error) {
    if (may_try_again && error.kind() == ErrorKind::conflict) {
      return std::nullopt;
    }
    throw;
  }
  const Observation observation = outcome_after_approval({}, std::move(reply)).observation;
  if (observation.state == OperationState::completed) {
    return client.operation(observation.operation_id);
  }
  if (may_try_again && observation.state != OperationState::denied && !observation.approval_id) {
    return std::nullopt;
  }
  throw Error(ErrorKind::conflict,
              "cannot read what " + environment.title() + " has changed: " + observation.summary);
}

Operation changes_of(Client& client, EnvironmentRecord environment) {
  if (environment.purpose != Purpose::living) {
    return client.operation(environment.operation_id);
  }
  for (int attempt = 1; !environment.is_gone(); ++attempt) {
    if (std::optional<Operation> saved = save_now(client, environment, attempt)) {
      return std::move(*saved);
    }
    std::this_thread::sleep_for(attempt * pause_before_saving_again);
    environment = find_environment(client, environment.environment_id);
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
