#include "harness/harness.h"

#include <algorithm>

#include "base/elsewhere.h"
#include "base/log.h"
#include "control/policy/history.h"
#include "execution/gateway/gateway.h"
#include "harness/calls/compensation.h"
#include "harness/dispatcher.h"
#include "harness/explain.h"
#include "harness/recovery.h"
#include "harness/replicas/duty_runner.h"
#include "harness/replicas/succession.h"
#include "harness/replicas/whereabouts.h"
#include "harness/runs.h"
#include "harness/suggestion.h"
#include "harness/templates/templates.h"

namespace provost {
namespace {

void require_right_to_stop(const Identity& caller) {
  if (caller.role == Role::approver) {
    throw Error(ErrorKind::forbidden, "an approver cannot cancel operations or revoke tickets");
  }
}

void refuse_daemons_own(const Proposal& proposal) {
  if (std::holds_alternative<LifecycleAction>(proposal.action)) {
    throw Error(ErrorKind::invalid,
                "only the daemon proposes the action `environment`; use `provost env` or "
                "/v1/environments");
  }
  if (const CallAction* call = proposal.call();
      call != nullptr && (call->request || !call->compensates.empty())) {
    throw Error(ErrorKind::invalid, "only the daemon sets a call's `request` and `compensates`");
  }
}

}  // namespace

Harness::Harness(Services& services, std::function<ResourceBudget()> default_limits)
    : dispatcher_(std::make_unique<Dispatcher>(services, std::move(default_limits))),
      templates_(std::make_unique<Templates>(services, *this)) {
  services.templates = templates_.get();
  try {
    if (services.replicas.is_shared()) {
      services.placements.recover();
      services.assignments.recover();
      place_stored_volumes(services);
    }
    dispatcher_->environments.recover();
    dispatcher_->profiles.leases().recover();
    recover(services, *dispatcher_);
    dispatcher_->environments.finish_recovery();
    dispatcher_->calls.start();
    dispatcher_->desk.start();
    dispatcher_->profiles.leases().start_watching();
    if (services.replicas.is_shared()) {
      succession_ = std::make_unique<Succession>(*dispatcher_);
      duties_ = std::make_unique<DutyRunner>(*this, *dispatcher_, *succession_);
    }
  } catch (const std::exception&) {
    shut_down();
    throw;
  }
}

Harness::~Harness() {
  shut_down();
}

Submission Harness::submit(const Identity& caller, Proposal proposal, Input input) {
  return submit(caller, std::move(proposal), SubmitOptions{input});
}

Submission Harness::submit(const Identity& caller, Proposal proposal,
                           const SubmitOptions& options) {
  refuse_daemons_own(proposal);
  return dispatcher_->start(caller, dispatcher_->gate.admit(caller, std::move(proposal), options),
                            options);
}

Submission Harness::compensate(const Identity& caller, const std::string& operation_id) {
  return provost::compensate(*dispatcher_, caller, operation_id);
}

ApprovalDesk& Harness::approvals() {
  return dispatcher_->desk;
}

Calls& Harness::calls() {
  return dispatcher_->calls;
}

Profiles& Harness::profiles() {
  return dispatcher_->profiles;
}

Templates& Harness::templates() {
  return *templates_;
}

Quotas& Harness::quotas() {
  return dispatcher_->queueing.quotas();
}

Environments& Harness::environments() {
  return dispatcher_->environments;
}

std::shared_ptr<LiveOperation> Harness::attach(const Identity& caller,
                                               const std::string& operation_id) {
  std::shared_ptr<LiveOperation> live = follow(caller, operation_id);
  require_right_to_stop(caller);
  return live;
}

std::vector<std::shared_ptr<const LiveOperation>> Harness::in_flight_in(
    const std::string& tenant, const std::string& environment_id) const {
  std::vector<std::shared_ptr<const LiveOperation>> operations;
  for (const std::string& id : dispatcher_->in_flight.naming(tenant, environment_id)) {
    if (std::shared_ptr<LiveOperation> live = dispatcher_->in_flight.find(tenant, id)) {
      operations.push_back(std::move(live));
    }
  }
  return operations;
}

std::shared_ptr<const OperatorSettings> Harness::settings() {
  dispatcher_->services.refresh_policy();
  return dispatcher_->services.settings();
}

Authorization Harness::authorize(const Identity& caller, Proposal proposal) {
  refuse_daemons_own(proposal);
  return dispatcher_->gate.authorize(caller, std::move(proposal));
}

Submission Harness::execute(const Identity& caller, const std::string& ticket, Proposal proposal) {
  refuse_daemons_own(proposal);
  return dispatcher_->start(caller, dispatcher_->gate.admit(caller, ticket, std::move(proposal)));
}

Decision Harness::preview(const Identity& caller, const Proposal& proposal) {
  // Resolution trusts a caught request to be as the gateway makes it.
  if (proposal.call() != nullptr && proposal.call()->request) {
    refuse_daemons_own(proposal);
  }
  return dispatcher_->gate.preview(caller, proposal);
}

void Harness::capture_if_asked(const Identity& caller, const std::vector<Proposal>& proposals,
                               EnvironmentSpec& spec) {
  dispatcher_->gate.capture_if_asked(caller, proposals, spec);
}

DestinationAnswer Harness::preview(const Identity& caller, const DestinationQuestion& question) {
  Decision decision = preview(caller, question.proposal);
  if (decision.effect == Effect::deny) {
    return {question.destination,
            decision.effect,
            std::move(decision.rule_id),
            std::move(decision.reason),
            "",
            std::move(decision.policy_version)};
  }
  const EnvironmentSpec& spec = question.proposal.environment;
  const Grants grants = spec.reference.empty()
                            ? spec.grants
                            : dispatcher_->environments.find(caller, spec.reference)->spec.grants;
  return dispatcher_->services.gateway.explain(caller.tenant, grants, question.destination);
}

NetworkSuggestion Harness::suggest_rules(const Identity& caller, const std::string& id) {
  const Records& records = dispatcher_->records;
  std::vector<Operation> operations;
  for (const OperationSummary& step : records.operations(caller, {.run_id = id, .limit = 1000})) {
    operations.push_back(records.operation(caller, step.operation_id));
  }
  if (operations.empty()) {
    operations.push_back(records.operation(caller, id));
  }
  NetworkSuggestion suggestion = provost::suggest_rules(operations);
  suggestion.policy_exceptions = dispatcher_->services.policy.edition()->exceptions;
  return suggestion;
}

std::vector<PolicyChange> Harness::policy_history(const Identity& caller) {
  if (caller.role != Role::owner) {
    throw Error(ErrorKind::forbidden, "only the owner may read the policy's history");
  }
  dispatcher_->services.refresh_policy();
  return provost::policy_history(dispatcher_->services.database);
}

Harness::Revoked Harness::revoke_ticket(const Identity& caller, const std::string& ticket) {
  const auto read = dispatcher_->services.ticket_checker.read(ticket);
  if (const auto* refusal = std::get_if<TicketRefusal>(&read)) {
    throw Error(ErrorKind::invalid, refusal->message());
  }
  const auto& claims = std::get<TicketClaims>(read);
  if ((claims.tenant != caller.tenant && caller.role != Role::owner) ||
      (caller.role == Role::agent && claims.subject != caller.subject())) {
    throw Error(ErrorKind::not_found, "there is no such ticket");
  }
  Identity within_tenant = caller;
  within_tenant.tenant = claims.tenant;
  return revoke_nonce(within_tenant, claims.nonce);
}

Harness::Revoked Harness::revoke_nonce(const Identity& caller, const std::string& nonce) {
  require_right_to_stop(caller);
  Services& services = dispatcher_->services;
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
    dispatcher_->begin_cancel(caller.tenant, *operation_id);
    const std::optional<Operation> operation = services.ledger.find(caller.tenant, *operation_id);
    if (operation && operation->environment_id && operation->started_at &&
        std::holds_alternative<LifecycleAction>(operation->proposal.action)) {
      dispatcher_->environments.withdraw(caller.tenant, *operation->environment_id,
                                         "the ticket of " + *operation_id + " was revoked");
    }
  }
  return {nonce, operation_id};
}

void Harness::require_here(const Identity& caller, const std::string& operation_id) {
  const Replicas& replicas = dispatcher_->services.replicas;
  if (!replicas.is_shared()) {
    return;
  }
  const Operation seen = dispatcher_->records.operation(caller, operation_id);
  const std::string id = seen.duplicate_of.value_or(operation_id);
  const std::optional<Replica> holder = replicas.holder_of_operation(caller.tenant, id);
  const bool is_in_hand = dispatcher_->in_flight.find(caller.tenant, id) != nullptr;
  const OperationState state = dispatcher_->services.ledger.find_state(caller.tenant, id).value();
  if (is_in_flight(state) || state == OperationState::awaiting_approval) {
    provost::require_here(holder && !holder->is_present() ? std::nullopt : holder,
                          "the operation " + id);
  }
  if (is_in_flight(state) && !is_in_hand) {
    throw Elsewhere(replicas.own_id(), "the operation " + id + " is being taken over; try again");
  }
}

void Harness::require_here(const Identity& caller, const Task& task) {
  require_spec_here(
      dispatcher_->services, caller,
      task.resume_in.empty() ? task.environment : EnvironmentSpec{.reference = task.resume_in});
}

std::shared_ptr<LiveOperation> Harness::follow(const Identity& caller,
                                               const std::string& operation_id) {
  return dispatcher_->follow(caller, operation_id);
}

std::shared_ptr<const Operation> Harness::cancel(const Identity& caller,
                                                 const std::string& operation_id) {
  const std::shared_ptr<LiveOperation> live = follow(caller, operation_id);
  require_right_to_stop(caller);
  dispatcher_->begin_cancel(caller.tenant, live->operation_id());
  // An operation that had come to rest is taken up again for this.
  return (live->progress().finished ? follow(caller, operation_id) : live)->wait();
}

RunReport Harness::run_task(const Identity& caller, Task task, const StepListener& on_step) {
  return run_steps(dispatcher_->services, *this, caller, std::move(task), on_step);
}

RunReport Harness::report_run(const Identity& caller, const std::string& run_id) {
  return read_run(dispatcher_->services, caller, run_id);
}

Explanation Harness::explain(const Identity& caller, const std::string& operation_id) {
  const Operation operation = dispatcher_->records.operation(caller, operation_id);
  return provost::explain(operation, dispatcher_->services.environments.find(
                                         caller.tenant, operation.environment_id.value_or("")));
}

std::vector<Finding> Harness::diagnose(const Identity& caller) {
  if (caller.role != Role::owner && caller.role != Role::admin) {
    throw Error(ErrorKind::forbidden, "only the owner and admins can examine the host");
  }
  std::vector<Finding> findings;
  try {
    dispatcher_->services.refresh_policy();
  } catch (const Error& error) {
    findings.push_back({"config", FindingStatus::failed, error.what(), "correct the file"});
  }
  std::ranges::move(dispatcher_->services.provider.diagnose(), std::back_inserter(findings));
  return findings;
}

std::size_t Harness::operations_in_flight() const {
  return dispatcher_->in_flight.size();
}

const std::string& Harness::replica_id() const {
  return dispatcher_->services.replicas.own_id();
}

std::vector<Replica> Harness::replicas() const {
  return dispatcher_->services.replicas.all();
}

Replica Harness::forget_replica(const Identity& caller, const std::string& replica_id) {
  if (caller.role != Role::owner) {
    throw Error(ErrorKind::forbidden, "only the owner, on the Unix socket, may forget a replica");
  }
  if (!succession_) {
    throw Error(ErrorKind::not_found, "this daemon has no replicas");
  }
  return succession_->forget(caller, replica_id);
}

std::uint64_t Harness::take_overs() const {
  return succession_ ? succession_->take_overs() : 0;
}

void Harness::shut_down() {
  if (duties_) {
    succession_->stop();
    duties_->stop();
  }
  templates_->shut_down();
  dispatcher_->shut_down();
  try {
    if (duties_) {
      place_stored_volumes(dispatcher_->services);
    }
  } catch (const std::exception& error) {
    log_line(std::string("cannot tell the other replicas which volumes are here: ") + error.what());
  }
}

}  // namespace provost
