#include "harness/approvals/asking.h"

#include <algorithm>

#include "base/ids.h"
#include "base/text.h"
#include "contract/json.h"
#include "control/approvals/approval_store.h"
#include "control/approvals/voting.h"
#include "control/capabilities/filling.h"
#include "control/secrets/redaction/redactor.h"

namespace provost {
namespace {

constexpr std::size_t most_joined_listed = 100;

std::vector<std::string> requests_to_show(const Operation& operation, const Proposal& proposal,
                                          const Resolution& resolution) {
  std::vector<std::string> requests;
  if (!resolution.capability || proposal.call()->request) {
    return requests;
  }
  const Variables variables = variables_of_call(operation.caller, proposal, resolution.arguments);
  for (const CapabilityRoute& route : resolution.capability->routes) {
    requests.push_back(route.name + ": " + describe_request(filled(route, variables)));
  }
  return requests;
}

// The shortest that a rule states, or else the tenant's.
Duration lifetime_of(const Decision& decision, const ApprovalTerms& terms) {
  std::optional<Duration> shortest;
  for (const ApprovalNeed& need : decision.approvals) {
    shortest = need.ttl ? std::min(*need.ttl, shortest.value_or(*need.ttl)) : shortest;
  }
  return shortest.value_or(terms.ttl);
}

}  // namespace

Approval Asking::open(Transaction& transaction, const Operation& operation,
                      const Proposal& proposal, const Resolution& resolution, Sequel sequel,
                      bool streams_input) {
  const std::string& tenant = operation.caller.tenant;
  Approval approval{
      .approval_id = new_id("apr"),
      .operation_id = operation.operation_id,
      .caller = operation.caller,
      .proposal = operation.proposal,
      .command = shell_words(words_of(operation.proposal.action)),
      .target = operation.target,
      .requests = requests_to_show(operation, proposal, resolution),
      .unrecoverable = resolution.capability ? resolution.capability->unrecoverable : "",
      .streams_input = streams_input,
      .base_digest =
          resolution.environment_id.empty() ? resolution.environment.origin.base_digest : "",
      .binding = binding_of(proposal, resolution),
      .decision = operation.decision,
      .sequel = sequel,
      .created_at = now()};
  // They may hold acceptance files, and an agent can read its own approvals.
  approval.decision.required_checks.clear();
  for (std::string& request : approval.requests) {
    request = redact(services_.secrets.patterns(tenant), request);
  }
  approval.expires_at =
      approval.created_at +
      lifetime_of(approval.decision, services_.policy.edition()->rules.approvals.of(tenant));
  save_approval(transaction, services_.audit, approval, "approval.requested",
                {{"command", abbreviate(printable(approval.command), kibibyte)},
                 {"rule_id", approval.decision.rule_id}});
  announcer.announce(transaction, tenant, "approval.requested", to_json(approval));
  alarms.set(alarm_key(approval), approval.expires_at);
  return approval;
}

void Asking::park(Transaction& transaction, Operation& operation, const Proposal& proposal,
                  const Resolution& resolution, const SubmitOptions& options) {
  const Sequel sequel = options.needs_caller() ? Sequel::runs_if_met : Sequel::runs;
  // Streamed input and a task's sandbox make two requests differ where no hash can tell.
  const bool may_join = sequel == Sequel::runs || options.caught;
  for (Approval& first :
       open_approvals_for(transaction, operation.caller, binding_of(proposal, resolution))) {
    if (!may_join || first.sequel != sequel || first.expires_at <= now()) {
      continue;
    }
    operation.state = OperationState::not_executed;
    operation.approval_id = first.approval_id;
    operation.duplicate_of = first.operation_id;
    operation.reason =
        "it is the same request as " + first.operation_id + ", which runs at most once";
    if (first.joined.size() < most_joined_listed) {
      first.joined.push_back(operation.operation_id);
    }
    save_approval(transaction, services_.audit, first, "approval.joined",
                  {{"joined_by", operation.operation_id}});
    return;
  }
  operation.approval_id =
      open(transaction, operation, proposal, resolution, sequel, options.input == Input::streamed)
          .approval_id;
}

std::shared_ptr<const Approval> Asking::claimed_by(const Identity& caller,
                                                   const std::string& operation_id) {
  Snapshot snapshot = services_.database.read();
  std::shared_ptr<const Approval> latest;
  for (Approval& approval : approvals_of_operation(snapshot, caller.tenant, operation_id)) {
    if (approval.sequel == Sequel::is_claimed && approval.state == ApprovalState::approved &&
        approval.closed_at && approval.caller == caller) {
      latest = std::make_shared<const Approval>(std::move(approval));
    }
  }
  return latest;
}

std::shared_ptr<const Approval> Asking::claim(const Operation& operation, const Proposal& proposal,
                                              const Resolution& resolution) {
  const std::string binding = binding_of(proposal, resolution);
  const auto suffices = [&](const Approval& approval) {
    return approval.binding == binding && approval.expires_at > now() &&
           are_met(operation.decision.approvals, approval.votes);
  };
  // The reply with its ticket may have been lost. An operation runs once however many it has.
  if (auto used = claimed_by(operation.caller, operation.operation_id); used && suffices(*used)) {
    return used;
  }
  Transaction transaction = services_.database.begin();
  std::optional<Approval> pending;
  for (Approval& approval : open_approvals_for(transaction, operation.caller, binding)) {
    if (approval.sequel != Sequel::is_claimed) {
      continue;
    }
    if (approval.state == ApprovalState::approved && suffices(approval)) {
      approval.operation_id = operation.operation_id;
      approval.closed_at = now();
      save_approval(transaction, services_.audit, approval, "approval.used");
      transaction.commit();
      return std::make_shared<const Approval>(std::move(approval));
    }
    if (approval.state == ApprovalState::pending && approval.expires_at > now()) {
      pending = std::move(approval);
    }
  }
  if (!pending) {
    pending = open(transaction, operation, proposal, resolution, Sequel::is_claimed, false);
    transaction.commit();
  }
  const Decision& decision = operation.decision;
  throw http::Problem(403, "it needs the approval " + pending->approval_id + ", because " +
                               decision.reason + "; ask again once that is given")
      .with_member("approval_id", pending->approval_id)
      .with_member("operation_id", operation.operation_id)
      .with_member("rule_id", decision.rule_id)
      .with_member("effect", "ask");
}

}  // namespace provost
