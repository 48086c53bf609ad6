#include "harness/living/resuming.h"

#include "harness/living/authority.h"
#include "harness/living/living_parts.h"
#include "harness/living/starting.h"
#include "harness/providers/placing.h"
#include "harness/restore/recheck.h"

namespace provost {
namespace {

void thaw(LivingParts& parts, const Turn& turn, const Authority& authority,
          const Circumstances& circumstances) {
  turn->bar_visits();
  open_network(parts, turn, authority);
  try {
    turn->change(Durability::deferred, [&](EnvironmentRecord& record) {
      record.state = EnvironmentState::ready;
      note_authority(record, authority, circumstances);
    });
  } catch (const std::exception&) {
    close_network(turn);
    throw;
  }
  turn->touch();
  turn->sandbox()->set_paused(false);
}

void make_way_for_start(const Turn& turn) {
  if (turn->sandbox()) {
    turn->bar_visits();
    turn->await_end_of_visits();
    turn->end_sandbox();
  }
}

}  // namespace

Circumstances circumstances_under(LivingParts& parts, const Authority& authority) {
  return note_circumstances(parts.services, authority.operation.caller,
                            authority.resolution.environment,
                            std::get<LifecycleAction>(authority.proposal.action).terms.targets,
                            session_opener(parts.services, authority));
}

void block_restore(const Turn& turn, const std::vector<RestoreFinding>& findings,
                   const std::string& denial) {
  turn->change(Durability::deferred,
               [&](EnvironmentRecord& record) { record.findings = findings; });
  const std::shared_ptr<const EnvironmentRecord> record = turn->record();
  const std::string advice =
      denial.empty() ? "`provost env resume " + record->title() + " --accept-changes` goes on"
                     : "Policy does not allow it as it is: " + denial;
  throw BlockedRestore("the environment " + record->title() + " has its files, but stays " +
                       std::string(name_of(record->state)) + " because of what has changed: " +
                       describe_findings(findings) + ". " + advice);
}

void resume_environment(LivingParts& parts, const Turn& turn, const Identity& caller,
                        bool accept_changes) {
  const std::shared_ptr<const EnvironmentRecord> record = turn->record();
  const auto require_no_change = [&](const Circumstances& present, const std::string& denial) {
    std::vector<RestoreFinding> findings = recheck(record->spec, record->circumstances, present);
    if (std::optional<std::string> loss = describe_loss(turn->id(), parts.services)) {
      findings.push_back({Drift::files, "", std::move(*loss)});
    }
    if (!findings.empty() && !accept_changes) {
      block_restore(turn, findings, denial);
    }
  };
  const auto go_on = [&](const Authority& authority) {
    const Circumstances present = circumstances_under(parts, authority);
    if (record->state == EnvironmentState::stopped) {
      gather_files(turn->id(), parts.services);
    }
    require_no_change(present, "");
    if (record->state == EnvironmentState::paused) {
      thaw(parts, turn, authority, present);
    } else {
      make_way_for_start(turn);
      start(parts, turn, authority, present);
    }
  };
  Proposal proposal =
      lifecycle_proposal(LifecycleVerb::resume, turn->id(), record->spec, record->terms);
  drop_lost_secrets(parts.services, record->tenant, proposal.environment.grants);
  const std::shared_ptr<const Operation> outcome =
      parts.chain.perform(caller, std::move(proposal), go_on);
  if (outcome->state == OperationState::denied) {
    // Without a ticket, its targets cannot be asked.
    require_no_change(note_circumstances(parts.services, caller, record->spec, {}, {}),
                      outcome->decision.reason);
  }
  require_completed(*outcome);
}

}  // namespace provost
