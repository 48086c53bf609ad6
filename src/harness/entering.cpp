// How a proposal that has been decided on enters the ledger.

#include "base/hash.h"
#include "base/ids.h"
#include "contract/capability.h"
#include "control/approvals/voting.h"
#include "control/ledger/business_keys.h"
#include "control/ledger/kept_proposals.h"
#include "control/ledger/references.h"
#include "harness/admission.h"
#include "harness/outcome.h"
#include "harness/queueing.h"
#include "harness/records.h"
#include "harness/redaction.h"
#include "harness/templates/version_choice.h"

namespace provost {
namespace {

Proposal without_file_contents(Proposal proposal) {
  constexpr std::size_t longest_recorded_content = 4 * kibibyte;
  if (auto* action = std::get_if<FileAction>(&proposal.action);
      action != nullptr && action->content && action->content->size() > longest_recorded_content) {
    action->content = sha256(*action->content);
  }
  if (auto* action = std::get_if<BrowserAction>(&proposal.action)) {
    for (UploadedFile& file : action->files) {
      file.content = sha256(file.content);
    }
  }
  for (Check& check : proposal.checks) {
    if (auto* command = std::get_if<CommandCheck>(&check)) {
      for (CheckFile& file : command->files) {
        file.content = sha256(file.content);
      }
    }
  }
  return proposal;
}

// It is `denied`, or `awaiting_approval` if the decision asks, until it is given a ticket.
Operation new_operation(const Identity& caller, const Proposal& proposal,
                        const Resolution& resolution, Decision decision, const Provider& provider) {
  const EnvironmentSpec& spec = resolution.environment;
  const std::string place = spec.is_local() ? provider.name() : spec.provider;
  Operation operation{
      .operation_id = proposal.operation_id,
      .run_id = proposal.run_id.empty() ? new_id("run") : proposal.run_id,
      .caller = caller,
      .proposal = without_file_contents(proposal),
      .request_hash = resolution.request_hash,
      .fingerprint = resolution.fingerprint,
      .target = resolution.target,
      .decision = std::move(decision),
      .provenance = {caller.subject(), resolution.fingerprint,
                     proposal.call() == nullptr ? place : "", resolution.template_digest},
      .created_at = now()};
  if (!resolution.environment_id.empty()) {
    operation.environment_id = resolution.environment_id;
    // For the receipt. The proposal's JSON has only the reference.
    operation.proposal.environment.grants = resolution.environment.grants;
  } else if (const auto* lifecycle = std::get_if<LifecycleAction>(&proposal.action)) {
    operation.environment_id = lifecycle->environment_id;
  } else if (proposal.call() != nullptr) {
    operation.call.target_resource_id = resolution.target;
  }
  if (resolution.capability) {
    operation.call.capability_digest = resolution.capability->digest;
  }
  if (operation.decision.effect == Effect::deny) {
    operation.reason = operation.decision.reason;
  } else if (operation.decision.effect == Effect::ask) {
    operation.state = OperationState::awaiting_approval;
  }
  operation.trace = {{"decide", Stage::request, operation.created_at, operation.reason}};
  return operation;
}

void yield_to(const KeyHolder& holder, Operation& operation) {
  const Operation& first = holder.operation;
  const bool is_visible = may_see(operation.caller, first);
  operation.state = OperationState::not_executed;
  operation.reason = "its business key belongs to " +
                     (is_visible ? first.operation_id : "another caller's operation") +
                     (holder.has_same_arguments ? "" : ", which has other arguments");
  if (is_visible && holder.has_same_arguments) {
    operation.duplicate_of = first.operation_id;
    operation.approval_id = first.approval_id;
  }
}

}  // namespace

void Gate::give_ticket(Operation& operation, const Proposal& proposal, const Resolution& resolution,
                       Ruling ruling) {
  operation.state = OperationState::authorized;
  operation.decision = std::move(ruling.decision);
  operation.ticket = std::move(ruling.ticket->text);
  operation.ticket_nonce = std::move(ruling.ticket->claims.nonce);
  if (resolution.approval) {
    operation.approval_id = resolution.approval->approval_id;
  }
  if (proposal.call() == nullptr) {
    operation.manifest =
        manifests_.make_manifest(operation.caller.tenant, proposal, resolution, operation.decision);
  }
  operation.trace.push_back({"admit", Stage::request, now()});
}

// Before the commit, so that whoever finds the entry also finds the operation in flight.
void Gate::commit_in_flight(Transaction& transaction, const Admitted& admitted,
                            std::shared_ptr<QuotaPlace> place) {
  const Operation& operation = admitted.operation;
  in_flight_.add(operation.caller.tenant, admitted.live, admitted.resolution.environment_id,
                 std::move(place));
  try {
    transaction.commit();
  } catch (const std::exception&) {
    in_flight_.remove(operation.caller.tenant, operation.operation_id);
    throw;
  }
}

Ruling Gate::decide_with_claim(const Identity& caller, const Proposal& proposal,
                               Resolution& resolution, Decision asking) {
  // Whoever asks again has a new id, and still gets the version that people were asked about.
  for (const Proposal& pinned : on_rollout_versions(services_, caller, proposal)) {
    Resolution other = resolve_again(caller, pinned, resolution);
    other.folder_digest = resolution.folder_digest;
    if (proposal.run_id.empty() && asking_.expects_claim(caller, binding_of(pinned, other))) {
      resolution = std::move(other);
      break;
    }
  }
  Operation asked =
      new_operation(caller, proposal, resolution, std::move(asking), services_.provider);
  redact_request(asked, services_.secrets.patterns(caller.tenant));
  resolution.approval = asking_.claim(asked, proposal, resolution);
  return without_asking(decide(caller, proposal, resolution));
}

Entry Gate::enter(const Identity& caller, Proposal proposal, Resolution resolution, Ruling ruling,
                  const SubmitOptions& options) {
  services_.faults.reach("admit");
  const bool is_allowed = ruling.ticket.has_value();
  auto place = is_allowed ? queueing_.admit(caller, proposal, resolution, options) : nullptr;
  if (!is_allowed && ruling.decision.effect == Effect::ask) {
    queueing_.park(caller, proposal, options);
  }
  Operation operation =
      new_operation(caller, proposal, resolution, ruling.decision, services_.provider);
  if (is_allowed) {
    give_ticket(operation, proposal, resolution, std::move(ruling));
  }
  operation.retry_of = options.retry_of;
  operation.replay_of = options.replay_of;
  redact_request(operation, services_.secrets.patterns(caller.tenant));
  const std::string id = operation.operation_id;

  std::optional<LedgerDraft> draft;
  if (is_allowed) {
    draft.emplace(std::nullopt, operation);
  }

  // The synced commit before dispatch covers an allowed operation's entry too.
  Transaction transaction =
      services_.database.begin(is_allowed ? Durability::deferred : Durability::synced);
  if (operation.state != OperationState::denied && !resolution.business_key.empty()) {
    if (const std::optional<KeyHolder> holder =
            claim_business_key(transaction, operation, resolution)) {
      yield_to(*holder, operation);
    }
  }
  if (proposal.call() != nullptr && operation.state != OperationState::denied) {
    claim_reference(transaction, operation);
  }
  if (operation.state == OperationState::awaiting_approval) {
    asking_.park(transaction, operation, proposal, resolution, options);
  }
  const bool has_ended =
      operation.state == OperationState::denied || operation.state == OperationState::not_executed;
  operation.finished_at = has_ended ? std::optional(operation.created_at) : std::nullopt;
  if (has_ended || operation.call.outside_id) {
    draft.reset();
  }
  const Admission admission = services_.ledger.admit(transaction, operation, std::move(draft));
  if (admission.outcome == Admission::Outcome::repeated) {
    return {id};
  }
  if (!admission.head) {
    refuse_conflict(id);
  }
  if (has_ended) {
    add_receipt(services_, transaction, operation, *admission.head);
    transaction.commit();
    return {id, !operation.duplicate_of};
  }
  // Nobody sends a LifecycleAction again.
  if (!std::holds_alternative<LifecycleAction>(proposal.action)) {
    keep_proposal(transaction, services_.secrets, operation, proposal);
  }
  if (operation.state == OperationState::awaiting_approval) {
    if (options.needs_caller()) {
      asking_.lobby.join(operation, options);
    }
    transaction.commit();
    return {id, true};
  }
  auto live = std::make_shared<LiveOperation>(id, operation.run_id);
  Admitted admitted{std::move(proposal), std::move(resolution), std::move(operation),
                    std::move(live)};
  commit_in_flight(transaction, admitted, std::move(place));
  return {id, true, std::move(admitted)};
}

}  // namespace provost
