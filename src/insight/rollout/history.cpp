#include "insight/rollout/history.h"

#include <algorithm>
#include <map>
#include <ranges>

#include <fmt/format.h>

#include "base/hash.h"
#include "base/text.h"
#include "harness/services.h"
#include "insight/rollout/boundary.h"

namespace provost::rollout {
namespace {

constexpr std::int64_t most_searched = 50'000;  // of the tenant's operations
constexpr std::int64_t most_read = 5'000;       // of a version, with its replays
constexpr std::size_t most_of_a_version = 500;
constexpr std::size_t most_live_runs = 200;
constexpr std::size_t most_of_a_live_run = 20;

// A caller's label can match too, so this only narrows down what is read.
std::vector<std::string> ids_on(Database& database, const std::string& tenant,
                                const std::string& digest) {
  Snapshot snapshot = database.read();
  const std::string since = snapshot
                                .find_text(
                                    "SELECT created_at FROM operations WHERE tenant = $1 "
                                    "ORDER BY created_at DESC LIMIT 1 OFFSET $2",
                                    {tenant, most_searched})
                                .value_or("");
  std::vector<std::string> ids;
  snapshot.for_each(
      "SELECT operation_id FROM operations WHERE tenant = $1 AND created_at > $2 "
      "AND state = 'completed' AND record LIKE $3 "
      "ORDER BY created_at DESC LIMIT $4",
      {tenant, since, R"(%"template_digest":")" + digest + R"("%)", most_read},
      [&](const Row& row) { ids.emplace_back(row.text(0)); });
  return ids;
}

// Callers set labels, so none counts here. The steps of a build name their template by its digest,
// and only the daemon makes an environment with blank volumes, for a replay or a check.
bool is_callers_own(const Operation& operation, const EnvironmentRecord& record) {
  return !operation.expired_at && !operation.replay_of && !record.spec.origin.blank_volumes &&
         !operation.proposal.environment.template_name.starts_with("sha256:");
}

PastOperation condense(const Operation& operation, const EnvironmentRecord& environment) {
  const Action& action = operation.proposal.action;
  PastOperation past{
      .operation_id = operation.operation_id,
      .of = environment.purpose == Purpose::living ? environment.environment_id : operation.run_id,
      .reach = granted_to(operation, environment)};
  if (!std::holds_alternative<LifecycleAction>(action)) {
    past.command = abbreviate(printable(shell_words(words_of(action))), 1000);
  }
  if (operation.proposal.exec() != nullptr) {
    // The target of a command in a living environment is that environment.
    const EnvironmentSpec& spec = environment.spec;
    past.job = LiveJob{operation.caller.subject(), sha256(shell_words(words_of(action))),
                       shell_words(std::vector{spec.workspace, spec.origin.image_workspace})};
  }
  past.reach.merge(tried_by(operation));
  return past;
}

std::vector<Operation> operations_of(Services& services, const std::string& tenant,
                                     const RunKey& run, const std::string& digest) {
  std::vector<std::string> ids;
  if (run.is_run_id) {
    for (OperationSummary& summary : services.ledger.list(
             tenant, std::nullopt, {.run_id = run.id, .limit = most_of_a_live_run})) {
      ids.push_back(std::move(summary.operation_id));
    }
  } else {
    ids.push_back(run.id);
  }
  std::vector<Operation> operations;
  for (const std::string& id : ids) {
    std::optional<Operation> operation = services.ledger.find(tenant, id);
    if (operation && !operation->expired_at && operation->provenance.template_digest == digest) {
      operations.push_back(std::move(*operation));
    }
  }
  return operations;
}

// What policy or a person has stopped says nothing about the template.
bool tells_of_template(const Operation& operation) {
  return operation.state == OperationState::completed ||
         (operation.state == OperationState::not_executed && operation.ticket);
}

}  // namespace

LiveRuns read_dealt(Services& services, const std::string& tenant, const std::string& name,
                    const std::string& digest) {
  LiveRuns live;
  const RolloutBook book(services.database, services.audit);
  for (const RunKey& key : book.runs_dealt(tenant, name, digest, most_live_runs)) {
    LiveRun run{operations_of(services, tenant, key, digest)};
    if (std::ranges::any_of(run.operations, is_in_flight, &Operation::state)) {
      continue;
    }
    std::erase_if(run.operations, std::not_fn(tells_of_template));
    if (run.operations.empty()) {
      continue;
    }
    run.has_failed = !std::ranges::all_of(run.operations, has_succeeded);
    const Operation& first = run.operations.back();
    if (std::holds_alternative<LifecycleAction>(first.proposal.action)) {
      const auto record = services.environments.find(tenant, first.environment_id.value_or(""));
      if (record && !record->ready_at && !record->is_gone() && !record->problem) {
        continue;
      }
      run.has_failed = run.has_failed || (record && !record->ready_at && record->problem);
    }
    live.push_back(std::move(run));
  }
  return live;
}

RolloutTally tally_of(const LiveRuns& live) {
  return {live.size(),
          static_cast<std::uint64_t>(std::ranges::count_if(live, &LiveRun::has_failed))};
}

bool has_succeeded(const Operation& operation) {
  return operation.state == OperationState::completed &&
         (operation.verdict == Verdict::verified ||
          (operation.verdict == Verdict::unverified &&
           (!operation.result || operation.result->ending.succeeded())));
}

std::vector<PastOperation> read_history(Services& services, const std::string& tenant,
                                        const TemplateRollout& rollout) {
  std::multimap<Time, PastOperation, std::greater<>> by_age;
  for (const RolloutVersion* side : {&rollout.baseline, &rollout.candidate}) {
    const std::size_t full = by_age.size() + most_of_a_version;
    for (const std::string& id : ids_on(services.database, tenant, side->digest)) {
      const std::optional<Operation> operation = services.ledger.find(tenant, id);
      if (!operation || operation->provenance.template_digest != side->digest) {
        continue;
      }
      const std::optional<EnvironmentRecord> environment =
          services.environments.find(tenant, operation->environment_id.value_or(""));
      if (environment && is_callers_own(*operation, *environment)) {
        by_age.emplace(operation->created_at, condense(*operation, *environment))
            ->second.is_on_candidate = side == &rollout.candidate;
      }
      if (by_age.size() == full) {
        break;
      }
    }
  }
  std::vector<PastOperation> history;
  std::ranges::move(std::views::values(by_age), std::back_inserter(history));
  return history;
}

std::vector<RolloutSample> runs_to_replay(const std::vector<PastOperation>& history) {
  std::map<std::string, std::set<std::string>> commands;
  std::vector<RolloutSample> runs;
  for (const PastOperation& past : history) {
    if (past.command.empty()) {
      continue;
    }
    if (!commands.contains(past.of)) {
      runs.push_back({past.of, abbreviate(past.command, 200)});
    }
    commands[past.of].insert(past.command);
  }
  std::set<std::set<std::string>> seen;
  std::vector<RolloutSample> ordered;
  std::vector<RolloutSample> repeats;
  for (RolloutSample& run : runs) {
    (seen.insert(commands[run.of]).second ? ordered : repeats).push_back(std::move(run));
  }
  std::ranges::move(repeats, std::back_inserter(ordered));
  return ordered;
}

Sides<LiveRuns> read_live_runs(Services& services, const std::string& tenant,
                               const TemplateRollout& rollout) {
  return {read_dealt(services, tenant, rollout.template_name, rollout.baseline.digest),
          read_dealt(services, tenant, rollout.template_name, rollout.candidate.digest)};
}

RolloutTallies tally(const Sides<LiveRuns>& live) {
  return {tally_of(live.baseline), tally_of(live.candidate)};
}

std::string describe_tallies(const RolloutTallies& tallies, const TemplateRollout& rollout) {
  return fmt::format("{} of {} failed on {}, and {} of {} on {}", tallies.candidate.failed,
                     count_of(tallies.candidate.finished, "live Run"),
                     rollout.title_of(rollout.candidate), tallies.baseline.failed,
                     tallies.baseline.finished, rollout.title_of(rollout.baseline));
}

}  // namespace provost::rollout
