#include "insight/rollout/trial.h"

#include <algorithm>
#include <set>

#include "base/text.h"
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

Take take_on(const Studio& studio, const std::string& of, const RolloutVersion& side) {
  // Nobody is kept waiting for an approval of a replay.
  const ReplayWatcher watcher{[&](LiveOperation& operation) {
                                if (operation.progress().approval_id) {
                                  studio.harness.cancel(studio.caller, operation.operation_id());
                                }
                                studio.watcher.await_end(operation);
                              },
                              [](const std::string& /*line*/) {}};
  Take take{run_replay(studio.services, studio.harness, studio.caller,
                       {.of = of, .template_name = studio.rollout.title_of(side)}, watcher,
                       ReplayedPages::opened)};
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
