#include "insight/rollout/trial.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "harness/approvals/desk.h"
#include "harness/harness.h"
#include "harness/reruns/replay.h"
#include "harness/services.h"

namespace provost::rollout {
namespace {

constexpr std::size_t most_steps = 100;

std::vector<Operation> operations_of_replay(Services& services, const std::string& tenant,
                                            const std::string& run_id) {
  std::vector<Operation> operations;
  std::set<std::string> seen;
  std::set<std::string> living;
  const auto add = [&](const OperationFilter& filter) {
    for (const OperationSummary& summary : services.ledger.list(tenant, std::nullopt, filter)) {
      std::optional<Operation> operation = seen.insert(summary.operation_id).second
                                               ? services.ledger.find(tenant, summary.operation_id)
                                               : std::nullopt;
      if (operation) {
        living.insert(operation->proposal.environment.reference);
        operations.push_back(std::move(*operation));
      }
    }
  };
  add({.run_id = run_id, .limit = most_steps});
  living.erase("");
  for (const std::string& environment_id : std::set(living)) {
    add({.limit = 2 * most_steps, .environment_id = environment_id});
  }
  std::ranges::sort(operations, std::greater(), &Operation::created_at);
  return operations;
}

// What it was granted, which rules in OPA are told. Only its ticket keeps that; see scope_claim().
std::vector<std::string> ticketed_scope(const Services& services, const Operation& original) {
  const auto opened = services.ticket_checker.read(original.ticket.value_or(""));
  const auto* claims = std::get_if<TicketClaims>(&opened);
  if (claims == nullptr) {
    throw Error(ErrorKind::conflict, "the ticket of " + original.operation_id + " cannot be read");
  }
  std::vector<std::string> scope = split(claims->scope, ' ');
  for (std::string& grant : scope) {
    for (std::size_t at = grant.find('%'); at != std::string::npos; at = grant.find('%', at + 1)) {
      grant.replace(at, 3, grant.compare(at, 3, "%20") == 0 ? " " : "%");
    }
  }
  return scope;
}

// By the rules alone: the caller's token may have expired, and the environment may be gone.
Decision decide_again(const Services& services, const Operation& original,
                      const EnvironmentRecord& environment) {
  Resolution resolution{.request_hash = original.request_hash,
                        .fingerprint = original.fingerprint,
                        .target = original.target,
                        .scope = ticketed_scope(services, original),
                        .template_digest = environment.template_digest,
                        .environment = environment.spec};
  if (!original.proposal.environment.reference.empty()) {
    resolution.environment.reference = resolution.environment_id = environment.environment_id;
  }
  for (const Check& check : original.proposal.checks) {
    if (std::optional<Grants> reach = reach_of(check)) {
      resolution.reach_of_checks.push_back(std::move(*reach));
    }
  }
  return services.policy.decide(original.caller, original.proposal, resolution);
}

// A replay has the authority of whoever checks, which must not be lent to the Run's own caller.
std::string objection_to_scene(const Studio& studio, const Scene& scene) {
  std::vector<std::string> ids;
  for (const PlannedStep& step : scene.steps) {
    ids.push_back(step.operation_id);
  }
  if (scene.environment.start_operation_id) {
    ids.push_back(*scene.environment.start_operation_id);
  }
  for (const std::string& id : ids) {
    const std::optional<Operation> original = studio.services.ledger.find(studio.caller.tenant, id);
    if (!original || (!original->started_at && original->state != OperationState::completed)) {
      return "its operation " + id + " has not been dispatched";
    }
    const Decision decision = decide_again(studio.services, *original, scene.environment);
    if (decision.effect != Effect::allow) {
      return "policy would not plainly allow " + id + " to " + original->caller.subject() +
             " now: " + decision.reason;
    }
  }
  return "";
}

// One for a living environment outlasts the refused request, for its caller to come back to.
void withdraw_approvals(const Studio& studio, const std::string& of, Time since) {
  ApprovalDesk& desk = studio.harness.approvals();
  for (const Approval& approval :
       desk.list(studio.caller, std::nullopt, {.state = ApprovalState::pending})) {
    const auto* creation = std::get_if<LifecycleAction>(&approval.proposal.action);
    if (creation == nullptr || approval.caller != studio.caller || approval.created_at < since) {
      continue;
    }
    const auto label = creation->terms.labels.find("replay_of");
    if (label != creation->terms.labels.end() && label->second == of) {
      desk.take_back(studio.caller, std::nullopt, approval.approval_id);
    }
  }
}

ReplayReport replay_on(const Studio& studio, const std::string& of, const RolloutVersion& side) {
  // Nobody is kept waiting for an approval of a replay.
  const ReplayWatcher watcher{[&](LiveOperation& operation) {
                                if (operation.progress().approval_id) {
                                  studio.harness.cancel(studio.caller, operation.operation_id());
                                }
                                studio.watcher.await_end(operation);
                              },
                              [](const std::string& /*line*/) {}};
  const Time began = now();
  ReplayReport report;
  try {
    report = run_replay(studio.services, studio.harness, studio.caller,
                        {.of = of, .template_name = studio.rollout.title_of(side)}, watcher,
                        ReplayedPages::opened);
  } catch (const Error&) {
    withdraw_approvals(studio, of, began);
    throw;
  }
  withdraw_approvals(studio, of, began);
  return report;
}

Take take_on(const Studio& studio, const std::string& of, const RolloutVersion& side) {
  // Each replay is planned anew, and the Run's caller can add to it in between.
  if (const std::string objection = studio.objection_to(of); !objection.empty()) {
    throw Error(ErrorKind::conflict, objection);
  }
  Take take{replay_on(studio, of, side)};
  take.operations = operations_of_replay(studio.services, studio.caller.tenant, take.report.run_id);
  return take;
}

}  // namespace

const Operation* Take::operation_of(std::size_t step) const {
  if (step >= report.steps.size()) {
    return nullptr;
  }
  const auto found = std::ranges::find(
      operations, report.steps[step].replay_operation_id.value_or(""), &Operation::operation_id);
  return found == operations.end() ? nullptr : &*found;
}

bool came_to_result(const Operation* operation) {
  return operation != nullptr && operation->state == OperationState::completed &&
         !operation->reason;
}

std::string Studio::objection_to(const std::string& of) const {
  const ReplayPlan plan = plan_replay(services, caller, of, ReplayedPages::opened);
  if (plan.steps.size() > most_steps) {
    return "it has more than " + count_of(most_steps, "operation");
  }
  if (std::ranges::any_of(plan.scenes, [](const Scene& scene) {
        return !scene.environment.spec.profile.empty();
      })) {
    return "it has a profile, which is bound to one version";
  }
  if (std::ranges::all_of(plan.scenes, [](const Scene& scene) { return scene.steps.empty(); })) {
    return "none of its operations can be replayed";
  }
  for (const Scene& scene : plan.scenes) {
    if (std::string objection = objection_to_scene(*this, scene); !objection.empty()) {
      return objection;
    }
  }
  return "";
}

void Studio::extend(Trial& trial) const {
  Take first = take_on(*this, trial.of, rollout.baseline);
  Take second = take_on(*this, trial.of, rollout.candidate);
  Take third = take_on(*this, trial.of, rollout.candidate);
  Take last = take_on(*this, trial.of, rollout.baseline);
  trial.takes.baseline.push_back(std::move(first));
  trial.takes.baseline.push_back(std::move(last));
  trial.takes.candidate.push_back(std::move(second));
  trial.takes.candidate.push_back(std::move(third));
}

}  // namespace provost::rollout
