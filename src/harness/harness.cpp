#include "harness/harness.h"

#include <algorithm>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "base/worker_pool.h"
#include "control/policy/history.h"
#include "harness/chain.h"
#include "harness/explain.h"
#include "harness/records.h"
#include "harness/recovery.h"
#include "harness/runs.h"
#include "harness/suggestion.h"

namespace provost {

// Clean-up keeps two processors busy for a moment, and the caller should not wait behind it.
constexpr Duration head_start_of_answer(2);

class Harness::Parts {
 public:
  Parts(Services& all_services, std::function<ResourceBudget()> limits)
      : services(all_services), default_limits(std::move(limits)) {}

  // Hands an admitted operation to a worker. `environment` is cleaned up when its last holder lets
  // go, which is after the callers have their answer.
  Submission start(const Identity& caller, Entry entry, Input input,
                   const std::shared_ptr<EnvironmentSlot>& environment) {
    if (!entry.admitted) {
      return {follow(caller, entry.operation_id), entry.is_new};
    }
    const std::shared_ptr<LiveOperation> live = entry.admitted->live;
    auto chain = std::make_shared<Chain>(services, default_limits(), std::move(*entry.admitted),
                                         input, *environment);
    try {
      workers.start([=, this] { run_to_end(*chain, caller.tenant, *live, *environment); });
    } catch (const std::exception&) {
      in_flight.remove(caller.tenant, live->operation_id());
      live->fail(std::current_exception());
      throw;
    }
    return {live, true};
  }

  std::shared_ptr<LiveOperation> follow(const Identity& caller, const std::string& operation_id) {
    Operation operation = records.operation(caller, operation_id);
    if (is_in_flight(operation.state)) {
      if (auto live = in_flight.find(caller.tenant, operation_id)) {
        return live;
      }
      operation = records.operation(caller, operation_id);
    }
    if (is_in_flight(operation.state)) {
      operation.state = OperationState::unknown;
      operation.reason = "its outcome could not be recorded; the daemon's log says why";
    }
    return replay(std::move(operation));
  }

  // The ledger says `cancelling` until the chain has seen the processes gone.
  void begin_cancel(const std::string& tenant, const std::string& operation_id) {
    const std::shared_ptr<LiveOperation> live = in_flight.find(tenant, operation_id);
    if (!live) {
      return;
    }
    live->interrupts().cancel();
    Transaction transaction = services.database.begin(Durability::deferred);
    std::optional<Operation> operation = services.ledger.find(tenant, operation_id);
    if (operation && operation->state == OperationState::running) {
      operation->state = OperationState::cancelling;
      services.ledger.advance(transaction, OperationState::running, *operation);
      transaction.commit();
    }
  }

  Services& services;
  std::function<ResourceBudget()> default_limits;
  Records records{services};
  InFlight in_flight;
  Gate gate{services, in_flight};
  WorkerPool workers;

 private:
  void run_to_end(Chain& chain, const std::string& tenant, LiveOperation& live,
                  EnvironmentSlot& environment) {
    try {
      std::shared_ptr<const Operation> outcome = chain.run();
      in_flight.remove(tenant, live.operation_id());
      live.finish(std::move(outcome));
      std::this_thread::sleep_for(head_start_of_answer);
    } catch (const std::exception& error) {
      const std::string message = "the outcome of " + live.operation_id() +
                                  " is unknown, because it could not be recorded: " + error.what();
      log_line(message);
      // The next daemon saves these files again, and records them.
      if (environment) {
        environment->quarantine(message);
      }
      in_flight.remove(tenant, live.operation_id());
      live.fail(std::make_exception_ptr(Error(message)));
    }
  }

  std::shared_ptr<LiveOperation> replay(Operation operation) const {
    auto live = std::make_shared<LiveOperation>(operation.operation_id, operation.run_id);
    for (const auto& [stream, kind] :
         {std::pair{Stream::standard_output, ArtifactKind::standard_output},
          std::pair{Stream::standard_error, ArtifactKind::standard_error}}) {
      if (const Artifact* log = operation.find_artifact(kind)) {
        live->announce_stored_output(stream, log->size, [this, hash = log->content_hash] {
          return services.blobs.open_checked(hash);
        });
      }
    }
    live->finish(std::make_shared<const Operation>(std::move(operation)));
    return live;
  }
};

namespace {

void require_right_to_stop(const Identity& caller) {
  if (caller.role == Role::approver) {
    throw Error(ErrorKind::forbidden, "an approver cannot cancel operations or revoke tickets");
  }
}

}  // namespace

Harness::Harness(Services& services, std::function<ResourceBudget()> default_limits)
    : parts_(std::make_unique<Parts>(services, std::move(default_limits))) {
  recover(services);
}

Harness::~Harness() {
  shut_down();
}

Submission Harness::submit(const Identity& caller, Proposal proposal, Input input) {
  return parts_->start(caller, parts_->gate.admit(caller, std::move(proposal)), input,
                       std::make_shared<EnvironmentSlot>());
}

Submission Harness::submit(const Identity& caller, Proposal proposal, SubmitOptions options) {
  Entry entry = parts_->gate.admit(caller, std::move(proposal));
  if (entry.admitted) {
    entry.admitted->operation.retry_of = options.retry_of;
    entry.admitted->operation.replay_of = options.replay_of;
  }
  return parts_->start(caller, std::move(entry), options.input,
                       options.slot ? options.slot : new_environment_slot());
}

std::shared_ptr<EnvironmentSlot> new_environment_slot() {
  return std::make_shared<EnvironmentSlot>();
}

std::shared_ptr<LiveOperation> Harness::attach(const Identity& caller,
                                               const std::string& operation_id) {
  std::shared_ptr<LiveOperation> live = follow(caller, operation_id);
  require_right_to_stop(caller);
  return live;
}

std::shared_ptr<const OperatorSettings> Harness::settings() {
  parts_->services.refresh_policy();
  return parts_->services.settings();
}

Authorization Harness::authorize(const Identity& caller, Proposal proposal) {
  return parts_->gate.authorize(caller, std::move(proposal));
}

Submission Harness::execute(const Identity& caller, const std::string& ticket, Proposal proposal) {
  return parts_->start(caller, parts_->gate.admit(caller, ticket, std::move(proposal)), Input::none,
                       std::make_shared<EnvironmentSlot>());
}

Decision Harness::preview(const Identity& caller, const Proposal& proposal) {
  return parts_->gate.preview(caller, proposal);
}

DestinationAnswer Harness::preview(const Identity& caller, const DestinationQuestion& question) {
  Decision decision = preview(caller, question.proposal);
  if (decision.effect != Effect::allow) {
    return {question.destination,
            decision.effect,
            std::move(decision.rule_id),
            std::move(decision.reason),
            "",
            std::move(decision.policy_version)};
  }
  return parts_->services.gateway.explain(caller.tenant, question.proposal.environment.grants,
                                          question.destination);
}

NetworkSuggestion Harness::suggest_rules(const Identity& caller, const std::string& id) {
  const Records& records = parts_->records;
  std::vector<Operation> operations;
  for (const OperationSummary& step : records.operations(caller, {.run_id = id, .limit = 1000})) {
    operations.push_back(records.operation(caller, step.operation_id));
  }
  if (operations.empty()) {
    operations.push_back(records.operation(caller, id));
  }
  NetworkSuggestion suggestion = provost::suggest_rules(operations);
  suggestion.policy_exceptions = parts_->services.policy.edition()->exceptions;
  return suggestion;
}

std::vector<PolicyChange> Harness::policy_history(const Identity& caller) {
  if (caller.role != Role::owner) {
    throw Error(ErrorKind::forbidden, "only the owner may read the policy's history");
  }
  parts_->services.refresh_policy();
  return provost::policy_history(parts_->services.database);
}

Harness::Revoked Harness::revoke_ticket(const Identity& caller, const std::string& ticket) {
  const auto read = parts_->services.ticket_checker.read(ticket);
  if (const auto* refusal = std::get_if<TicketRefusal>(&read)) {
    throw Error(ErrorKind::invalid, refusal->message());
  }
  const auto& claims = std::get<TicketClaims>(read);
  if (claims.tenant != caller.tenant && caller.role != Role::owner) {
    throw Error(ErrorKind::not_found, "there is no such ticket");
  }
  return revoke_nonce({claims.tenant, caller.user, caller.role}, claims.nonce);
}

Harness::Revoked Harness::revoke_nonce(const Identity& caller, const std::string& nonce) {
  require_right_to_stop(caller);
  Services& services = parts_->services;
  Transaction transaction = services.database.begin();
  const std::optional<std::string> operation_id =
      services.ledger.find_id_by_nonce(caller.tenant, nonce);
  if (operation_id && caller.role == Role::agent &&
      services.ledger.find_subject(caller.tenant, *operation_id) != caller.subject()) {
    throw Error(ErrorKind::forbidden, "an agent can revoke only its own tickets");
  }
  services.revocations.revoke(transaction, caller, nonce);
  transaction.commit();
  if (operation_id) {
    parts_->begin_cancel(caller.tenant, *operation_id);
  }
  return {nonce, operation_id};
}

std::shared_ptr<LiveOperation> Harness::follow(const Identity& caller,
                                               const std::string& operation_id) {
  return parts_->follow(caller, operation_id);
}

std::shared_ptr<const Operation> Harness::cancel(const Identity& caller,
                                                 const std::string& operation_id) {
  const std::shared_ptr<LiveOperation> live = follow(caller, operation_id);
  require_right_to_stop(caller);
  parts_->begin_cancel(caller.tenant, operation_id);
  return live->wait();
}

RunReport Harness::run_task(const Identity& caller, Task task, const StepListener& on_step) {
  const auto environment = std::make_shared<EnvironmentSlot>();
  const auto run_step = [&](const TaskStep& step, Proposal proposal) {
    const Submission submission = parts_->start(
        caller, parts_->gate.admit(caller, std::move(proposal)), Input::none, environment);
    if (on_step) {
      on_step(step, submission);
    }
    return submission.operation->wait();
  };
  return run_steps(parts_->services, caller, std::move(task), run_step);
}

RunReport Harness::report_run(const Identity& caller, const std::string& run_id) {
  return read_run(parts_->services, caller, run_id);
}

Explanation Harness::explain(const Identity& caller, const std::string& operation_id) {
  const Operation operation = parts_->records.operation(caller, operation_id);
  return provost::explain(operation, parts_->services.environments.find(
                                         caller.tenant, operation.environment_id.value_or("")));
}

std::vector<Finding> Harness::diagnose(const Identity& caller) {
  if (caller.role != Role::owner && caller.role != Role::admin) {
    throw Error(ErrorKind::forbidden, "only the owner and admins can examine the host");
  }
  std::vector<Finding> findings;
  try {
    parts_->services.refresh_policy();
  } catch (const Error& error) {
    findings.push_back({"config", FindingStatus::failed, error.what(), "correct the file"});
  }
  std::ranges::move(parts_->services.provider.diagnose(), std::back_inserter(findings));
  return findings;
}

std::size_t Harness::operations_in_flight() const {
  return parts_->in_flight.size();
}

void Harness::shut_down() {
  parts_->in_flight.close();
  parts_->workers.wait_until_idle();
}

}  // namespace provost
