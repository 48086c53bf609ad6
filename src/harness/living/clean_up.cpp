#include "harness/living/clean_up.h"

#include <algorithm>
#include <array>

#include "base/log.h"
#include "control/environments/description.h"
#include "harness/living/authority.h"
#include "harness/living/living_parts.h"
#include "harness/living/snapshots.h"
#include "harness/living/starting.h"
#include "harness/living/stopping.h"

namespace provost {
namespace {

constexpr std::string_view failed_start = "its start failed";

void require_saved(const Operation& outcome) {
  if (outcome.state != OperationState::completed || outcome.reason) {
    throw Error(outcome.reason.value_or("the operation is " + std::string(name_of(outcome.state))));
  }
}

// What its commands left running stays frozen from here on, so a second attempt saves the same.
void revoke_credentials(LivingParts& parts, const Turn& turn) {
  close_network(turn);
  parts.chain.cancel_all(turn->record()->tenant, turn->id());
  save_profile(parts, turn);
  const std::shared_ptr<LivingSandbox> sandbox = turn->sandbox();
  try {
    if (sandbox) {
      sandbox->set_paused(true);
    }
  } catch (const Error&) {
    turn->end_sandbox();
  }
}

void save_artifacts(LivingParts& parts, const Turn& turn) {
  const std::shared_ptr<const EnvironmentRecord> before = turn->record();
  if (before->discard || before->state == EnvironmentState::provisioning ||
      !parts.services.provider.find_files(turn->id())) {
    return;
  }
  if (!before->final_operation_id) {
    note_death(parts, turn);
    if (!turn->sandbox()) {
      start_bare(parts, turn);
    }
    const auto outcome = parts.chain.save_changes(owner_of(*before), turn->id());
    require_saved(*outcome);
    turn->change(Durability::deferred, [&](EnvironmentRecord& record) {
      record.final_operation_id = outcome->operation_id;
    });
  }
  if (before->terms.persistence == Persistence::snapshot && !before->final_snapshot_id) {
    const SnapshotRecord snapshot = take_snapshot(parts, turn);
    turn->change(Durability::deferred, [&](EnvironmentRecord& record) {
      record.final_snapshot_id = snapshot.snapshot_id;
    });
  }
}

// Nothing is removed before the record of what was saved is on disk.
void flush_audit(LivingParts& parts, const Turn&) {
  parts.services.database.sync();
}

void delete_temporary_credentials(LivingParts&, const Turn& turn) {
  turn->network().forget();
}

void destroy_workspace(LivingParts& parts, const Turn& turn) {
  turn->drop_sandbox();
  parts.services.provider.destroy(turn->id());
  const std::shared_ptr<const EnvironmentRecord> record = turn->record();
  if (record->forked_from) {
    drop_snapshot(parts, owner_of(*record), record->spec.origin.snapshot_id);
  }
}

void release_compute(LivingParts& parts, const Turn& turn) {
  turn->end_sandbox();
  if (const auto place = parts.services.provider.find_files(turn->id())) {
    throw Error("its files are still in " + *place);
  }
  parts.devices.release(turn->id());
}

// Its redirect ended with its network namespace.
void remove_network_rules(LivingParts&, const Turn& turn) {
  turn->listeners.clear();
}

struct Step {
  const char* name;
  void (*run)(LivingParts&, const Turn&);
};

constexpr std::array steps{
    Step{"revoke_credentials", revoke_credentials},
    Step{"save_artifacts", save_artifacts},
    Step{"flush_audit", flush_audit},
    Step{"delete_temporary_credentials", delete_temporary_credentials},
    Step{"destroy_workspace", destroy_workspace},
    Step{"release_compute", release_compute},
    Step{"remove_network_rules", remove_network_rules},
};

void note_step(EnvironmentRecord& record, std::size_t index, std::optional<std::string> failure) {
  record.trace.resize(index);
  record.trace.push_back({steps.at(index).name, Stage::cleanup, now(), std::move(failure)});
}

[[noreturn]] void give_up(LivingParts& parts, const Turn& turn, std::size_t index,
                          const std::string& cause) {
  const bool is_unsaved = steps.at(index).run == save_artifacts;
  const std::string title = turn->record()->title();
  const std::string problem =
      is_unsaved ? "its changes could not be saved: " + cause + ". Its files are kept in " +
                       parts.services.provider.find_files(turn->id()).value_or("place") +
                       "; `provost env destroy " + title +
                       "` tries again, and with --discard gives them up"
                 : "its clean-up failed at " + std::string(steps.at(index).name) + ": " + cause +
                       "; `provost env destroy " + title + "` goes on from there";
  close_network(turn);
  turn->end_sandbox();
  turn->change(Durability::synced, [&](EnvironmentRecord& record) {
    note_step(record, index, cause);
    if (is_unsaved || record.state != EnvironmentState::quarantined) {
      record.state = is_unsaved ? EnvironmentState::quarantined : EnvironmentState::stopped;
    }
    if (record.end_reason != failed_start) {
      record.problem = problem;
    }
  });
  throw Error("the environment " + title + " is " + std::string(name_of(turn->record()->state)) +
              ", because " + problem);
}

void finish(EnvironmentRecord& record) {
  const bool has_failed = record.end_reason == failed_start;
  record.state = has_failed ? EnvironmentState::failed : EnvironmentState::destroyed;
  record.destroyed_at = now();
  record.ports.clear();
  if (!has_failed) {
    record.problem.reset();
  }
}

void run_steps(LivingParts& parts, const Turn& turn) {
  turn->admit_visits();
  turn->refuse_others();
  const std::vector<TraceStep> trace = turn->record()->trace;
  const auto done = static_cast<std::size_t>(
      std::ranges::count_if(trace, [](const TraceStep& step) { return !step.failure; }));
  // A later daemon has let the processes of the first step go on.
  if (done > 0) {
    revoke_credentials(parts, turn);
  }
  for (std::size_t index = done; index < steps.size(); ++index) {
    try {
      parts.services.faults.reach(steps[index].name);
      steps[index].run(parts, turn);
    } catch (const std::exception& error) {
      give_up(parts, turn, index, error.what());
    }
    const bool is_last = index + 1 == steps.size();
    turn->change(is_last ? Durability::synced : Durability::deferred,
                 [&](EnvironmentRecord& record) {
                   note_step(record, index, std::nullopt);
                   if (is_last) {
                     finish(record);
                   }
                 });
  }
  parts.roster.remove(*turn->record());
}

}  // namespace

void clean_up(LivingParts& parts, const Turn& turn, const std::string& reason, bool discard) {
  if (turn->record()->is_gone()) {
    return;
  }
  turn->change(Durability::deferred, [&](EnvironmentRecord& record) {
    record.end_reason = record.end_reason.value_or(reason);
    record.discard = record.discard || discard;
  });
  run_steps(parts, turn);
}

void clean_up_failed_start(LivingParts& parts, const Turn& turn, const std::string& problem) {
  if (turn->record()->is_gone()) {
    return;
  }
  try {
    turn->change(Durability::deferred, [&](EnvironmentRecord& record) {
      record.end_reason = failed_start;
      // Commands can have worked in one that has started.
      record.discard = record.discard || record.state == EnvironmentState::provisioning;
      record.problem = problem;
    });
    run_steps(parts, turn);
  } catch (const std::exception& error) {
    log_line("cannot clean up " + turn->id() + ": " + error.what());
  }
}

EnvironmentRecord clean_up_one_shot(LivingParts& parts, const EnvironmentRecord& known,
                                    bool discard) {
  Services& services = parts.services;
  const std::scoped_lock lock(parts.one_shot_mutex);
  const std::string& id = known.environment_id;
  EnvironmentRecord record = services.environments.find(known.tenant, id).value_or(known);
  if (record.is_gone()) {
    return record;
  }
  if (record.state != EnvironmentState::quarantined) {
    throw Error(ErrorKind::conflict, "the environment " + id + " is " +
                                         std::string(name_of(record.state)) +
                                         " and ends with its operation; `provost op cancel " +
                                         record.operation_id + "` ends that");
  }
  if (!discard && services.provider.find_files(id)) {
    const std::shared_ptr<const Operation> outcome = parts.chain.save_again(record);
    require_saved(*outcome);
    record.final_operation_id = outcome->operation_id;
  }
  services.provider.destroy(id);
  parts.devices.release(id);
  record.discard = discard;
  finish(record);
  Transaction transaction = services.database.begin();
  services.environments.save(transaction, record);
  transaction.commit();
  return record;
}

}  // namespace provost
