#include "harness/living/environments.h"

#include "base/elsewhere.h"
#include "base/text.h"
#include "control/environments/description.h"
#include "control/environments/transitions.h"
#include "harness/living/authority.h"
#include "harness/living/clean_up.h"
#include "harness/living/creation.h"
#include "harness/living/living_parts.h"
#include "harness/living/resuming.h"
#include "harness/living/snapshots.h"
#include "harness/living/starting.h"
#include "harness/living/stopping.h"
#include "harness/living/updating.h"
#include "harness/living/upkeep.h"
#include "harness/providers/placing.h"
#include "harness/records.h"
#include "harness/replicas/whereabouts.h"

namespace provost {
namespace {

using enum EnvironmentState;

void require_right_to_change(const Identity& caller) {
  if (caller.role == Role::approver) {
    throw Error(ErrorKind::forbidden, "an approver cannot change environments or snapshots");
  }
}

// For a living one that was not in the roster.
void require_no_other_holder(LivingParts& parts, const EnvironmentRecord& record) {
  const Replicas& replicas = parts.services.replicas;
  require_environment_here(parts.services, record);
  if (replicas.is_shared() && !record.is_gone()) {
    throw Elsewhere(replicas.own_id(),
                    "the environment " + record.title() + " is being taken over; try again");
  }
}

// An assignment waits for a replica that is away, and for this one to finish a take-over.
void have_holder_stop(Services& services, const DutyRequest& request) {
  const auto holder = [&] {
    return services.replicas.holder_of_environment(request.tenant, request.id);
  };
  std::optional<Replica> asked = holder();
  if (!asked) {
    // It is being taken over, maybe by this very thread.
    services.assignments.tell(services.replicas.own_id(), request);
  }
  while (asked) {
    if (services.assignments.ask(asked->replica_id, request) || !asked->is_present()) {
      return;
    }
    asked = holder().value_or(Replica{services.replicas.own_id()});
  }
}

std::shared_ptr<Resident> find_resident(LivingParts& parts, const Identity& caller,
                                        const std::string& reference) {
  if (std::shared_ptr<Resident> resident = parts.roster.find(caller, reference)) {
    return resident;
  }
  const EnvironmentRecord record = Records(parts.services).environment(caller, reference);
  if (record.purpose != Purpose::living) {
    throw Error(ErrorKind::not_found, "there is no living environment " + record.environment_id +
                                          "; that is the one of the operation " +
                                          record.operation_id);
  }
  require_no_other_holder(parts, record);
  refuse_in_state(record, "be used");
}

Turn take_turn_to(LivingParts& parts, const Identity& caller, const std::string& reference,
                  std::string_view verb, std::initializer_list<EnvironmentState> states) {
  const std::shared_ptr<Resident> resident = find_resident(parts, caller, reference);
  require_right_to_change(caller);
  Turn turn = resident->take_turn();
  note_death(parts, turn);
  require_state(*turn->record(), verb, states);
  return turn;
}

// A copy would not know of it.
void require_nothing_lost(const LivingParts& parts, const Turn& turn) {
  if (const std::optional<std::string> loss = describe_loss(turn->id(), parts.services)) {
    throw Error(ErrorKind::conflict, "the environment " + turn->record()->title() +
                                         " cannot be copied: " + *loss +
                                         "; resume it first, with --accept-changes");
  }
}

// Returns nothing after starting it, since it has to get ready without the Turn.
std::optional<Visit> prepare_visit(LivingParts& parts, const Turn& turn, const Identity& caller,
                                   Need need) {
  note_death(parts, turn);
  const std::shared_ptr<const EnvironmentRecord> record = turn->record();
  if (need == Need::files && !turn->sandbox()) {
    if (record->state != quarantined) {
      require_state(*record, "show its files", {stopped});
    }
    start_bare(parts, turn);
  } else if (need == Need::commands) {
    require_state(*record, "run a command", {started, ready, stopped});
    if (record->state == stopped) {
      resume_environment(parts, turn, caller, false);
      return std::nullopt;
    }
    if (!turn->has_network()) {
      turn->change(Durability::deferred, [&](EnvironmentRecord& own) { note_caller(own, caller); });
      reopen_network(parts, turn);
    }
  }
  std::optional<Visit> visit = turn->enter(need);
  if (!visit) {
    throw Error(ErrorKind::conflict,
                "the processes of the environment " + record->title() + " have gone");
  }
  return visit;
}

}  // namespace

Environments::Environments(Services& services, ChainAccess& chain)
    : parts_(std::make_unique<LivingParts>(services, chain)) {
  services.devices = &parts_->devices;
}

Environments::~Environments() {
  shut_down();
  parts_->services.devices = nullptr;
}

void Environments::recover() {
  take_over(*parts_, parts_->services.environments.not_destroyed());
}

void Environments::finish_recovery() {
  finish_taking_over(*parts_, parts_->roster.all());
  parts_->alarms.start([parts = parts_.get()](const std::string& id) { attend_to(*parts, id); });
}

void Environments::adopt(std::vector<EnvironmentRecord> records,
                         const std::function<void()>& settle_operations) {
  const Residents taken = take_over(*parts_, std::move(records));
  settle_operations();
  finish_taking_over(*parts_, taken);
}

void Environments::shut_down() {
  hand_over(*parts_);
}

std::shared_ptr<const EnvironmentRecord> Environments::find(const Identity& caller,
                                                            const std::string& reference) const {
  return find_resident(*parts_, caller, reference)->record();
}

Visit Environments::visit(const Identity& caller, const std::string& reference, Need need) {
  const std::shared_ptr<Resident> resident = find_resident(*parts_, caller, reference);
  while (true) {
    if (std::optional<Visit> visit = resident->enter(need)) {
      return std::move(*visit);
    }
    if (std::optional<Visit> visit = prepare_visit(*parts_, resident->take_turn(), caller, need)) {
      return std::move(*visit);
    }
    bring_to_readiness(*parts_, resident);
  }
}

std::shared_ptr<const EnvironmentRecord> Environments::peek(
    const std::string& environment_id) const {
  const std::shared_ptr<Resident> resident = parts_->roster.find(environment_id);
  return resident ? resident->record() : nullptr;
}

void Environments::withdraw(const std::string& tenant, const std::string& environment_id,
                            const std::string& reason) {
  if (parts_->services.replicas.is_shared() && !parts_->roster.find(environment_id)) {
    const auto record = parts_->services.environments.find(tenant, environment_id);
    if (record && record->purpose == Purpose::living && !record->is_gone()) {
      have_holder_stop(parts_->services, {Duty::stop_environment, tenant, environment_id, reason});
    }
  }
  withdraw_own(tenant, environment_id, reason);
}

void Environments::withdraw_own(const std::string& tenant, const std::string& environment_id,
                                const std::string& reason) {
  const std::shared_ptr<Resident> resident = parts_->roster.find(environment_id);
  if (!resident || resident->record()->tenant != tenant) {
    return;
  }
  const Turn turn = resident->take_turn(true);
  if (const auto sandbox = turn->sandbox(); sandbox && !sandbox->is_bare()) {
    halt(*parts_, turn, reason);
  }
}

EnvironmentRecord Environments::show(const Identity& caller, const std::string& reference) const {
  const std::shared_ptr<Resident> resident = parts_->roster.find(caller, reference);
  return resident ? redacted(parts_->services, resident->view())
                  : Records(parts_->services).environment(caller, reference);
}

std::vector<EnvironmentRecord> Environments::list(const Identity& caller,
                                                  const EnvironmentFilter& filter) const {
  std::vector<EnvironmentRecord> records = Records(parts_->services).environments(caller, filter);
  for (EnvironmentRecord& record : records) {
    if (const std::shared_ptr<Resident> resident = parts_->roster.find(record.environment_id)) {
      const EnvironmentRecord present = resident->view();
      record.last_active_at = present.last_active_at;
      record.idle_time = present.idle_time;
      record.busy_time = present.busy_time;
      record = redacted(parts_->services, std::move(record));
    }
  }
  return records;
}

EnvironmentRecord Environments::destroy(const Identity& caller, const std::string& reference,
                                        Unsaved unsaved) {
  const bool discard = unsaved == Unsaved::discard;
  const EnvironmentRecord record = show(caller, reference);
  require_right_to_change(caller);
  if (record.purpose != Purpose::living) {
    require_environment_here(parts_->services, record);
    return clean_up_one_shot(*parts_, record, discard);
  }
  if (const std::shared_ptr<Resident> resident = parts_->roster.find(record.environment_id)) {
    clean_up(*parts_, resident->take_turn(true), caller.subject() + " destroyed it", discard);
  } else {
    require_no_other_holder(*parts_, record);
  }
  return show(caller, record.environment_id);
}

EnvironmentRecord Environments::create(const Identity& caller, EnvironmentRequest request,
                                       Wait wait) {
  return redacted(parts_->services, create_environment(*parts_, caller, std::move(request), wait));
}

EnvironmentRecord Environments::update(const Identity& caller, const std::string& reference,
                                       const EnvironmentUpdate& update) {
  const Turn turn =
      take_turn_to(*parts_, caller, reference, "be updated", {started, ready, paused, stopped});
  update_environment(*parts_, turn, caller, update);
  return show(caller, turn->id());
}

EnvironmentRecord Environments::heartbeat(const Identity& caller, const std::string& reference) {
  const Turn turn =
      take_turn_to(*parts_, caller, reference, "take a heartbeat", {started, ready, paused});
  turn->touch();
  return show(caller, turn->id());
}

EnvironmentRecord Environments::pause(const Identity& caller, const std::string& reference) {
  const Turn turn = take_turn_to(*parts_, caller, reference, "be paused", {ready});
  pause_environment(*parts_, turn);
  return show(caller, turn->id());
}

EnvironmentRecord Environments::stop(const Identity& caller, const std::string& reference) {
  const Turn turn =
      take_turn_to(*parts_, caller, reference, "be stopped", {ready, paused, stopped});
  if (turn->record()->state != stopped) {
    halt(*parts_, turn, caller.subject() + " stopped it");
  }
  return show(caller, turn->id());
}

EnvironmentRecord Environments::resume(const Identity& caller, const std::string& reference,
                                       const ResumeRequest& request) {
  std::shared_ptr<Resident> resident;
  bool was_stopped = false;
  {
    const Turn turn = take_turn_to(*parts_, caller, reference, "be resumed", {paused, stopped});
    resident = turn.resident();
    was_stopped = turn->record()->state == stopped;
    resume_environment(*parts_, turn, caller, request.accept_changes);
  }
  if (was_stopped) {
    bring_to_readiness(*parts_, resident);
  }
  return show(caller, resident->id());
}

EnvironmentRecord Environments::fork(const Identity& caller, const std::string& reference,
                                     const ForkRequest& request, Wait wait) {
  if (!request.terms.snapshot_id.empty()) {
    throw Error(ErrorKind::invalid, "a fork takes its own snapshot; leave `snapshot_id` out");
  }
  request.terms.validate();
  const SnapshotRecord taken = [&] {
    const Turn turn =
        take_turn_to(*parts_, caller, reference, "be forked", {ready, paused, stopped});
    require_nothing_lost(*parts_, turn);
    const bool has_memory =
        turn->record()->state != stopped && keeps_memory(turn->record()->spec, parts_->services);
    return take_snapshot(*parts_, turn,
                         has_memory ? SnapshotMode::memory : SnapshotMode::filesystem);
  }();
  EnvironmentRequest child{.terms = request.terms, .accept_changes = request.accept_changes};
  child.terms.snapshot_id = taken.snapshot_id;
  try {
    return redacted(parts_->services, create_environment(*parts_, caller, std::move(child), wait,
                                                         taken.environment_id));
  } catch (const BlockedRestore&) {
    throw;
  } catch (const std::exception&) {
    drop_snapshot(*parts_, caller, taken.snapshot_id);
    throw;
  }
}

SnapshotRecord Environments::snapshot(const Identity& caller, const std::string& reference,
                                      const SnapshotRequest& request) {
  const Turn turn =
      take_turn_to(*parts_, caller, reference, "have a snapshot taken", {ready, paused, stopped});
  const std::shared_ptr<const EnvironmentRecord> record = turn->record();
  if (request.mode == SnapshotMode::memory && !keeps_memory(record->spec, parts_->services)) {
    throw Error(ErrorKind::unsupported,
                "the provider " + in_backticks(record->provider) +
                    " has no `memory` snapshots; a `filesystem` one keeps the files, and a pause "
                    "keeps the processes too");
  }
  if (request.mode == SnapshotMode::memory && record->state == stopped) {
    refuse_in_state(*record, "have a snapshot of its memory taken");
  }
  require_nothing_lost(*parts_, turn);
  turn->touch();
  return take_snapshot(*parts_, turn, request.mode);
}

std::vector<SnapshotRecord> Environments::snapshots(const Identity& caller,
                                                    const std::optional<std::string>& reference,
                                                    std::size_t limit) const {
  std::optional<std::string> environment_id;
  if (reference) {
    environment_id = show(caller, *reference).environment_id;
  }
  return parts_->snapshots.list(caller.tenant, only_subject(caller), environment_id, limit);
}

SnapshotRecord Environments::show_snapshot(const Identity& caller,
                                           const std::string& snapshot_id) const {
  return find_snapshot(*parts_, caller, snapshot_id);
}

SnapshotRecord Environments::remove_snapshot(const Identity& caller,
                                             const std::string& snapshot_id) {
  SnapshotRecord snapshot = find_snapshot(*parts_, caller, snapshot_id);
  require_right_to_change(caller);
  drop_snapshot(*parts_, caller, snapshot_id);
  return snapshot;
}

}  // namespace provost
