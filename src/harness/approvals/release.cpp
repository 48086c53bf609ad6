// The way of an approved operation back into the chain.

#include "control/approvals/approval_store.h"
#include "control/approvals/voting.h"
#include "control/ledger/kept_proposals.h"
#include "harness/admission.h"
#include "harness/approvals/approved_files.h"
#include "harness/approvals/lapses.h"
#include "harness/queueing.h"
#include "harness/redaction.h"

namespace provost {
namespace {

std::optional<Gate::Obstacle> obstacle_to(const Ruling& ruling, const Approval& approval,
                                          const Admitted& admitted) {
  const Decision& decision = ruling.decision;
  if (decision.effect == Effect::deny) {
    return Gate::Obstacle{
        OperationState::denied,
        "it was approved, but the rule " + decision.rule_id + " denies it now: " + decision.reason};
  }
  if (binding_of(admitted.proposal, admitted.resolution) != approval.binding) {
    return Gate::Obstacle{OperationState::not_executed,
                          "its target, capability, template or secrets have changed since its "
                          "approval was asked for; nothing was run"};
  }
  if (!ruling.ticket) {
    return Gate::Obstacle{
        OperationState::not_executed,
        "the rule " + decision.rule_id + " now asks for other approvers than those who approved"};
  }
  return std::nullopt;
}

}  // namespace

void Gate::require_files_as_approved(const Resolution& resolution) {
  if (!resolution.approval) {
    return;
  }
  if (const auto change = find_change(services_, *resolution.approval, resolution.environment)) {
    throw Error(ErrorKind::conflict, *change + "; nothing was run");
  }
}

std::variant<Gate::Released, Gate::Obstacle> Gate::admit_approved(const Approval& approval) {
  const Identity& caller = approval.caller;
  Admitted admitted{.operation =
                        services_.ledger.find(caller.tenant, approval.operation_id).value()};
  Operation& operation = admitted.operation;
  const std::optional<SubmitOptions> options = asking_.lobby.options_of(operation);
  if (operation.state != OperationState::awaiting_approval) {
    return Released();
  }
  Ruling ruling;
  std::shared_ptr<QuotaPlace> place;
  try {
    std::optional<Proposal> sent =
        recall_proposal(services_.database, services_.secrets, operation);
    if (!sent || (approval.sequel == Sequel::runs_if_met && !options)) {
      return Obstacle{OperationState::not_executed, "its proposal, or its caller, is gone"};
    }
    admitted.proposal = std::move(*sent);
    admitted.proposal.environment.origin = approval.origin;
    admitted.resolution = understand(caller, admitted.proposal);
    const auto present = std::make_shared<Approval>(approval);
    if (const std::optional<std::string> lapse = find_lapse(services_, *present)) {
      return Obstacle{OperationState::not_executed, *lapse};
    }
    admitted.resolution.approval = present;
    ruling = decide(caller, admitted.proposal, admitted.resolution);
    if (std::optional<Obstacle> obstacle = obstacle_to(ruling, approval, admitted)) {
      return std::move(*obstacle);
    }
    require_files_as_approved(admitted.resolution);
    place = options && options->slot
                ? queueing_.admit(caller, admitted.proposal, admitted.resolution, *options)
                : queueing_.readmit(operation, admitted.resolution);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal || error.kind() == ErrorKind::unavailable) {
      throw;
    }
    return Obstacle{OperationState::not_executed, error.what()};
  }
  operation.trace.push_back({"approval", Stage::request, now()});
  give_ticket(operation, admitted.proposal, admitted.resolution, std::move(ruling));
  redact_request(operation, services_.secrets.patterns(caller.tenant));

  Transaction transaction = services_.database.begin(Durability::deferred);
  Approval used = find_approval(transaction, caller.tenant, approval.approval_id).value();
  if (used.closed_at || used.state != ApprovalState::approved) {
    return Released();
  }
  used.closed_at = now();
  save_approval(transaction, services_.audit, used, "approval.used");
  services_.ledger.advance(transaction, OperationState::awaiting_approval, operation);
  admitted.live = asking_.lobby.join(operation);
  commit_in_flight(transaction, admitted, std::move(place));
  admitted.live->await_approval(std::nullopt);
  asking_.lobby.leave(operation);
  return Released{{approval.operation_id, true, std::move(admitted)},
                  options.value_or(SubmitOptions())};
}

}  // namespace provost
