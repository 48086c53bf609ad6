#include "harness/reruns/replay_plan.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "harness/records.h"
#include "harness/reruns/repetition.h"
#include "harness/services.h"

namespace provost {
namespace {

struct Subject {
  std::vector<std::string> operation_ids;  // oldest first
  bool is_task = false;
};

std::vector<std::string> ids_of(Services& services, const Identity& caller,
                                OperationFilter filter) {
  filter.limit = Ledger::longest_list;
  std::vector<std::string> ids;
  for (OperationSummary& operation : Records(services).operations(caller, filter)) {
    ids.push_back(std::move(operation.operation_id));
  }
  std::ranges::reverse(ids);
  return ids;
}

Subject find_subject(Services& services, const Identity& caller, const std::string& id) {
  const bool is_agent = caller.role == Role::agent;
  if (const std::optional<RunCheckpoint> run = services.runs.find(caller.tenant, id);
      run && (!is_agent || run->caller == caller)) {
    if (run->state == RunState::running) {
      throw Error(ErrorKind::conflict, "the run " + id + " is still running");
    }
    Subject subject{.is_task = true};
    for (const RunStep& step : run->steps) {
      if (step.operation_id && services.ledger.find_subject(caller.tenant, *step.operation_id)) {
        subject.operation_ids.push_back(*step.operation_id);
      }
    }
    return subject;
  }
  if (std::vector<std::string> ids = ids_of(services, caller, {.run_id = id}); !ids.empty()) {
    return {std::move(ids)};
  }
  if (const std::optional<std::string> owner = services.ledger.find_subject(caller.tenant, id);
      owner && (!is_agent || owner == caller.subject())) {
    return {{id}};
  }
  const std::optional<EnvironmentRecord> named = services.environments.find_by_name(
      caller.tenant, is_agent ? std::optional(caller.subject()) : std::nullopt, id);
  Subject subject{ids_of(services, caller, {.environment_id = named ? named->environment_id : id})};
  if (subject.operation_ids.empty()) {
    throw Error(ErrorKind::not_found, "there is no run, operation or environment " + id);
  }
  return subject;
}

// A new environment runs its start command by itself.
bool is_start_command(const Operation& operation, const EnvironmentRecord& environment) {
  const ExecAction* exec = operation.proposal.exec();
  return operation.operation_id == environment.start_operation_id ||
         (exec != nullptr && !environment.terms.start.empty() && exec->argv.size() == 3 &&
          exec->argv.back() == environment.terms.start);
}

bool opens_or_reads_page(const Action& action) {
  const auto* step = std::get_if<BrowserAction>(&action);
  return step != nullptr && step->element.empty() && step->tab.empty() &&
         (step->verb == BrowserVerb::navigate || step->verb == BrowserVerb::snapshot);
}

std::string reason_to_skip(const Operation& operation, ReplayedPages pages) {
  const auto* file = std::get_if<FileAction>(&operation.proposal.action);
  if (std::holds_alternative<LifecycleAction>(operation.proposal.action)) {
    return "it is no command";
  }
  if (operation.proposal.call() != nullptr) {
    return "it acts on another system";
  }
  if (operation.proposal.is_on_screen() &&
      (pages == ReplayedPages::none || !opens_or_reads_page(operation.proposal.action))) {
    return "its references and points hold only for what was on the screen then";
  }
  if (never_started(operation)) {
    return "it never started";
  }
  return file != nullptr && file->verb == FileVerb::watch ? "it only watched" : "";
}

class Planner {
 public:
  Planner(Services& services, const Identity& caller, ReplayedPages pages)
      : services_(services), caller_(caller), pages_(pages) {}

  ReplayPlan plan(const Subject& subject) {
    plan_.steps.resize(subject.operation_ids.size());
    for (const std::string& id : subject.operation_ids) {
      if (const std::optional<std::string> earlier = read(id).retry_of) {
        retried_.insert(*earlier);
      }
    }
    for (std::size_t number = 0; number < subject.operation_ids.size(); ++number) {
      add(number, read(subject.operation_ids[number]), subject.is_task);
    }
    const std::set own(subject.operation_ids.begin(), subject.operation_ids.end());
    for (Scene& scene : plan_.scenes) {
      std::ranges::sort(scene.steps, {}, &PlannedStep::started_at);
      count_others(scene, own);
    }
    return std::move(plan_);
  }

 private:
  Operation read(const std::string& id) const {
    Operation operation = services_.ledger.find(caller_.tenant, id).value();
    if (operation.expired_at) {
      throw Error(ErrorKind::conflict, "retention has removed the record of the operation " + id);
    }
    return operation;
  }

  void add(std::size_t number, const Operation& operation, bool is_task) {
    ReplayedStep& step = plan_.steps[number];
    step.operation_id = operation.operation_id;
    step.command = abbreviate(printable(shell_words(words_of(operation.proposal.action))), 200);
    step.reason = retried_.contains(step.operation_id) ? "a later attempt stands for it"
                                                       : reason_to_skip(operation, pages_);
    if (!step.reason.empty()) {
      return;
    }
    // A task that was resumed went on in another environment.
    Scene& scene = scene_of(is_task ? "" : operation.environment_id.value_or(""), operation);
    if (is_start_command(operation, scene.environment)) {
      step.reason = "it is the start command, which a new environment runs by itself";
      return;
    }
    scene.steps.push_back({number, operation.operation_id,
                           operation.started_at.value_or(operation.created_at),
                           operation.finished_at.value_or(Time::max())});
    const bool has_checks = !operation.checks.empty();
    plan_.has_checks = plan_.has_checks || has_checks;
    if (has_checks || std::holds_alternative<VerifyAction>(operation.proposal.action)) {
      scene.ends_unsaved = false;
    } else if (!only_looks(operation.proposal.action)) {
      scene.ends_unsaved = scene.environment.purpose == Purpose::living;
    }
    for (const NetworkEvent& event : operation.network_events) {
      if (event.allowed && std::ranges::none_of(scene.reached, [&](const NetworkEvent& known) {
            return known.host == event.host && known.port == event.port;
          })) {
        scene.reached.push_back(event);
      }
    }
  }

  Scene& scene_of(const std::string& key, const Operation& operation) {
    const auto [entry, is_new] = places_.emplace(key, plan_.scenes.size());
    if (is_new) {
      std::optional<EnvironmentRecord> record = environment_of(services_, operation);
      if (!record) {
        throw Error(ErrorKind::conflict, "the record of the environment of " +
                                             operation.operation_id + " is no longer kept");
      }
      plan_.scenes.push_back({std::move(*record)});
    }
    return plan_.scenes[entry->second];
  }

  void count_others(Scene& scene, const std::set<std::string>& own) const {
    if (scene.steps.empty()) {
      return;
    }
    const OperationFilter earlier{.before = scene.steps.back().operation_id,
                                  .environment_id = scene.environment.environment_id};
    for (const std::string& id : ids_of(services_, caller_, earlier)) {
      if (!own.contains(id)) {
        const Operation other = services_.ledger.find(caller_.tenant, id).value();
        const bool left_nothing = !reason_to_skip(other, pages_).empty() ||
                                  only_looks(other.proposal.action) || retried_.contains(id) ||
                                  is_start_command(other, scene.environment);
        scene.others += left_nothing ? 0 : 1;
      }
    }
  }

  Services& services_;
  const Identity& caller_;
  ReplayedPages pages_;
  ReplayPlan plan_;
  std::set<std::string> retried_;
  std::map<std::string, std::size_t> places_;  // of the scenes, by environment
};

}  // namespace

ReplayPlan plan_replay(Services& services, const Identity& caller, const std::string& id,
                       ReplayedPages pages) {
  const Subject subject = find_subject(services, caller, id);
  if (subject.operation_ids.size() >= Ledger::longest_list) {
    throw Error(ErrorKind::too_large,
                "a replay must have fewer than " + count_of(Ledger::longest_list, "operation"));
  }
  return Planner(services, caller, pages).plan(subject);
}

}  // namespace provost
