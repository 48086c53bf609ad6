#include "harness/approvals/asking.h"

#include <algorithm>

#include "base/ids.h"
#include "base/text.h"
#include "contract/json.h"
#include "control/approvals/approval_store.h"
#include "control/approvals/voting.h"
#include "control/capabilities/filling.h"
#include "control/ledger/references.h"
#include "control/secrets/redaction/redactor.h"
#include "harness/approvals/approved_files.h"
#include "harness/approvals/lapses.h"

namespace provost {
namespace {

constexpr std::size_t most_joined_listed = 100;
constexpr std::size_t most_tickets_of_approval = 16;

std::vector<std::string> requests_to_show(const Operation& operation, const Proposal& proposal,
                                          const Resolution& resolution) {
  std::vector<std::string> requests;
  if (!resolution.capability || proposal.call()->request) {
    return requests;
  }
  Variables variables = variables_of_call(operation.caller, proposal, resolution.arguments);
  variables.set("operation_id", reference_of(operation));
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

// Names the environment that there is, and leaves out the ids that the next attempt makes up anew.
void show_lifecycle(Approval& approval, LifecycleAction& lifecycle) {
  std::string existing = lifecycle.environment_id;
  if (lifecycle.verb == LifecycleVerb::create || lifecycle.verb == LifecycleVerb::fork) {
    existing = lifecycle.forked_from;
    lifecycle.environment_id.clear();
  }
  if (lifecycle.verb == LifecycleVerb::fork) {
    lifecycle.terms.snapshot_id.clear();
    approval.origin.snapshot_id.clear();
  }
  std::vector<std::string> words = words_of(lifecycle);
  words.back() = existing.empty() ? lifecycle.terms.name : existing;
  std::erase(words, "");
  approval.command = shell_words(words);
  if (!existing.empty()) {
    approval.target = "environment:" + existing;
  }
}

bool takes_streamed_file(const Proposal& proposal) {
  const auto* file = std::get_if<FileAction>(&proposal.action);
  return file != nullptr && !file->content &&
         (file->verb == FileVerb::write || file->verb == FileVerb::unpack);
}

bool suffices(const Approval& approval, const Operation& operation) {
  return approval.state == ApprovalState::approved && approval.expires_at > now() &&
         are_met(operation.decision.approvals, approval.votes);
}

[[noreturn]] void refuse_until(const Approval& pending, const Operation& operation,
                               const std::string& news) {
  const Decision& decision = operation.decision;
  http::Problem problem =
      http::Problem(403, (news.empty() ? "" : news + "; ") + "it needs the approval " +
                             pending.approval_id + ", because " + decision.reason +
                             "; ask again once that is given")
          .with_member("approval_id", pending.approval_id)
          .with_member("operation_id", operation.operation_id)
          .with_member("rule_id", decision.rule_id)
          .with_member("effect", "ask");
  throw news.empty() ? std::move(problem) : std::move(problem).with_member("lapse", news);
}

}  // namespace

Approval Asking::open(Transaction& transaction, const Operation& operation,
                      const Proposal& proposal, const Resolution& resolution, Sequel sequel,
                      const SubmitOptions& options) {
  const std::string& tenant = operation.caller.tenant;
  Approval approval{
      .approval_id = new_id("apr"),
      .operation_id = operation.operation_id,
      .caller = operation.caller,
      .proposal = operation.proposal,
      .command = shell_words(words_of(operation.proposal.action)),
      .target = operation.target,
      .tier = resolution.capability ? std::string(name_of(resolution.capability->environment)) : "",
      .requests = requests_to_show(operation, proposal, resolution),
      .unrecoverable = resolution.capability ? resolution.capability->unrecoverable : "",
      .streams_input = options.input == Input::streamed || takes_streamed_file(proposal),
      .origin = proposal.environment.origin,
      .folder_digest = resolution.folder_digest,
      .binding = binding_of(proposal, resolution),
      .decision = operation.decision,
      .sequel = sequel,
      .created_at = now()};
  approval.origin.provider = resolution.environment.origin.provider;
  if (resolution.environment_id.empty()) {
    approval.origin.base_digest = resolution.environment.origin.base_digest;
  }
  if (auto* lifecycle = std::get_if<LifecycleAction>(&approval.proposal.action)) {
    show_lifecycle(approval, *lifecycle);
  }
  note_files(services_, transaction, resolution, approval);
  if (options.slot && proposal.call() == nullptr &&
      transaction.find_integer("SELECT 1 FROM operations WHERE tenant = $1 AND run_id = $2 LIMIT 1",
                               {tenant, operation.run_id})) {
    approval.unpinned.push_back("what the earlier steps of " + operation.run_id + " have changed");
  }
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
  if (options.is_input_lost_if_parked) {
    operation.warnings.emplace_back(lost_input_warning);
  }
  // Streamed input and a task's sandbox make two requests differ where no hash can tell.
  const bool may_join = sequel == Sequel::runs || options.caught;
  for (Approval& first :
       open_approvals_for(transaction, operation.caller, binding_of(proposal, resolution))) {
    if (!may_join || first.sequel != sequel || first.expires_at <= now() ||
        find_change(transaction, first, resolution.folder_digest)) {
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
      open(transaction, operation, proposal, resolution, sequel, options).approval_id;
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

bool Asking::expects_claim(const Identity& caller, const std::string& binding) const {
  Snapshot snapshot = services_.database.read();
  return std::ranges::count(open_approvals_for(snapshot, caller, binding), Sequel::is_claimed,
                            &Approval::sequel) > 0;
}

void Asking::note_ticket(const Approval& claimed, const std::string& nonce) {
  Transaction transaction = services_.database.begin();
  Approval approval =
      find_approval(transaction, claimed.caller.tenant, claimed.approval_id).value();
  approval.ticket_nonces.push_back(nonce);
  save_approval(transaction, services_.audit, approval, "approval.ticketed", {{"nonce", nonce}});
  transaction.commit();
}

// The reply with its ticket may have been lost. An operation runs once however many it has.
std::shared_ptr<const Approval> Asking::claim_again(const Operation& operation,
                                                    const Resolution& resolution,
                                                    const std::string& binding, std::string& news) {
  const std::shared_ptr<const Approval> used = claimed_by(operation.caller, operation.operation_id);
  if (!used || used->binding != binding || used->ticket_nonces.size() >= most_tickets_of_approval) {
    return nullptr;
  }
  const auto approval = std::make_shared<Approval>(*used);
  std::optional<std::string> objection = find_lapse(services_, *approval);
  if (!objection) {
    Snapshot snapshot = services_.database.read();
    objection = find_change(snapshot, *approval, resolution.folder_digest);
  }
  news = objection.value_or("");
  return !objection && suffices(*approval, operation) ? approval : nullptr;
}

// Withdraws an open one whose files have changed, and makes one that has lost a yes pending again.
// Says why, if it did either.
std::optional<std::string> Asking::bring_up_to_date(Transaction& transaction, Approval& approval,
                                                    const Resolution& resolution) {
  const std::string& tenant = approval.caller.tenant;
  if (approval.state == ApprovalState::denied) {
    return std::nullopt;
  }
  if (auto change = find_change(transaction, approval, resolution.folder_digest)) {
    approval.state = ApprovalState::withdrawn;
    approval.closed_at = now();
    approval.reason = change;
    save_approval(transaction, services_.audit, approval, "approval.closed", {{"reason", *change}});
    announcer.announce(transaction, tenant, "approval.withdrawn", to_json(approval));
    return change;
  }
  std::optional<std::string> lapse =
      approval.state == ApprovalState::approved ? find_lapse(services_, approval) : std::nullopt;
  if (lapse) {
    approval.state = ApprovalState::pending;
    approval.decided_at.reset();
    save_approval(transaction, services_.audit, approval, "approval.reopened",
                  {{"reason", *lapse}});
    announcer.announce(transaction, tenant, "approval.requested", to_json(approval));
  }
  return lapse;
}

std::shared_ptr<const Approval> Asking::claim(const Operation& operation, const Proposal& proposal,
                                              const Resolution& resolution) {
  const std::string binding = binding_of(proposal, resolution);
  std::string news;
  if (auto used = claim_again(operation, resolution, binding, news)) {
    return used;
  }
  Transaction transaction = services_.database.begin();
  std::optional<Approval> pending;
  for (Approval& approval : open_approvals_for(transaction, operation.caller, binding)) {
    if (approval.sequel != Sequel::is_claimed) {
      continue;
    }
    news = bring_up_to_date(transaction, approval, resolution).value_or(news);
    if (suffices(approval, operation)) {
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
    pending = open(transaction, operation, proposal, resolution, Sequel::is_claimed);
  }
  transaction.commit();
  refuse_until(*pending, operation, news);
}

}  // namespace provost
