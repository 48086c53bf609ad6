#include "harness/approvals/desk.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "contract/json.h"
#include "contract/validation.h"
#include "control/approvals/approval_store.h"
#include "control/approvals/voting.h"
#include "control/policy/prohibitions.h"
#include "control/secrets/redaction/redactor.h"
#include "harness/approvals/lapses.h"
#include "harness/dispatcher.h"
#include "harness/outcome.h"

namespace provost {
namespace {

constexpr Duration pause_after_failure = std::chrono::seconds(1);

std::string tenant_meant(const Identity& caller, const std::optional<std::string>& tenant) {
  if (tenant.value_or(caller.tenant) != caller.tenant && caller.role != Role::owner) {
    throw Error(ErrorKind::forbidden, "only the owner may name another tenant");
  }
  return tenant.value_or(caller.tenant);
}

std::string why_denied(const Approval& approval) {
  const Vote& vote = approval.votes.back();
  return vote.voter.user + " denied it" + (vote.comment.empty() ? "" : ": " + vote.comment);
}

// False if this changes nothing.
bool add_vote(Approval& approval, Vote vote) {
  const bool is_known = std::ranges::any_of(approval.votes, [&](const Vote& earlier) {
    return earlier.voter == vote.voter && earlier.approves == vote.approves &&
           earlier.voter.signed_in == vote.voter.signed_in &&
           earlier.voter.groups == vote.voter.groups &&
           earlier.voter.issuers == vote.voter.issuers && !earlier.lapsed;
  });
  const bool has_expired =
      approval.state == ApprovalState::pending && approval.expires_at <= vote.at;
  if (is_known && !has_expired) {
    return false;
  }
  const bool is_approved = approval.state == ApprovalState::approved;
  const bool overrules = is_approved && !vote.approves && !approval.closed_at;
  if ((approval.state != ApprovalState::pending && !overrules) || has_expired) {
    throw Error(ErrorKind::conflict,
                "the approval " + approval.approval_id + " is " +
                    std::string(has_expired ? "expired" : name_of(approval.state)) +
                    (is_approved && approval.closed_at ? ", and closed" : ""));
  }
  approval.votes.push_back(std::move(vote));
  if (!approval.votes.back().approves) {
    approval.state = ApprovalState::denied;
  } else if (are_met(approval.decision.approvals, approval.votes)) {
    approval.state = ApprovalState::approved;
  }
  if (approval.state != ApprovalState::pending) {
    approval.decided_at = approval.votes.back().at;
  }
  return true;
}

}  // namespace

ApprovalDesk::ApprovalDesk(Dispatcher& dispatcher)
    : dispatcher_(dispatcher), services_(dispatcher.services) {}

void ApprovalDesk::start() {
  Asking& asking = dispatcher_.gate.asking();
  std::vector<Approval> left;
  {
    Snapshot snapshot = services_.database.read();
    left = open_approvals(snapshot);
  }
  std::erase_if(left, [&](const Approval& approval) { return holder_of(approval).has_value(); });
  take_up(left);
  asking.alarms.start([this](const std::string& key) {
    attend(key.substr(0, key.find(' ')), key.substr(key.find(' ') + 1));
  });
  asking.announcer.start();
}

void ApprovalDesk::take_up(const std::vector<Approval>& left) {
  for (const Approval& approval : left) {
    if (approval.sequel == Sequel::runs_if_met) {
      close(approval, ApprovalState::withdrawn, OperationState::not_executed,
            "the daemon stopped while it waited, and it cannot go on without its caller");
    } else {
      attend(approval.caller.tenant, approval.approval_id);
    }
  }
  dispatcher_.gate.asking().announcer.look_again();
}

void ApprovalDesk::inherit(const std::vector<Approval>& left) {
  for (const Approval& approval : left) {
    const std::optional<Operation> parked =
        services_.ledger.find(approval.caller.tenant, approval.operation_id);
    if (parked && approval.sequel != Sequel::is_claimed &&
        uses_host(parked->proposal.environment)) {
      close(approval, ApprovalState::withdrawn, OperationState::not_executed,
            "its replica went away while it waited, and its paths are those of that machine");
    }
  }
  take_up(left);
}

// One that its caller claims has no operation yet.
std::optional<Replica> ApprovalDesk::holder_of(const Approval& approval) const {
  return approval.sequel == Sequel::is_claimed || approval.closed_at
             ? std::nullopt
             : services_.replicas.holder_of_operation(approval.caller.tenant,
                                                      approval.operation_id);
}

void ApprovalDesk::stop() {
  Asking& asking = dispatcher_.gate.asking();
  asking.alarms.stop();
  asking.announcer.stop();
  asking.lobby.close();
}

std::vector<Approval> ApprovalDesk::list(const Identity& caller, const Tenant& tenant,
                                         const ApprovalFilter& filter) const {
  Snapshot snapshot = services_.database.read();
  return list_approvals(snapshot, tenant_meant(caller, tenant), only_subject(caller), filter);
}

Approval ApprovalDesk::find(const Identity& caller, const Tenant& tenant,
                            const std::string& approval_id) const {
  Snapshot snapshot = services_.database.read();
  std::optional<Approval> found =
      find_approval(snapshot, tenant_meant(caller, tenant), approval_id);
  if (!found || (caller.role == Role::agent && found->caller != caller)) {
    throw Error(ErrorKind::not_found, "there is no approval " + in_backticks(approval_id, 140) +
                                          (caller.role == Role::owner && !tenant
                                               ? "; another tenant's needs --tenant NAME"
                                               : ""));
  }
  if (!found->closed_at) {
    mark_lapsed_votes(services_.standing, *found);
  }
  return std::move(*found);
}

Approval ApprovalDesk::vote(const Identity& caller, const Tenant& tenant,
                            const std::string& approval_id, bool approves,
                            const VoteRequest& request) {
  validate_text(request.comment, 2 * kibibyte, "the comment");
  const std::string own = find(caller, tenant, approval_id).caller.tenant;
  {
    Transaction transaction = services_.database.begin();
    Approval approval = find_approval(transaction, own, approval_id).value();
    if (const std::optional<std::string> objection = object_to_voter(approval, caller)) {
      services_.audit.append(
          transaction, own, "approval.vote_refused",
          {{"approval_id", approval_id}, {"voter", caller.subject()}, {"reason", *objection}});
      transaction.commit();
      throw Error(ErrorKind::forbidden, *objection);
    }
    const std::string comment = redact(services_.secrets.patterns(own), request.comment);
    if (!approval.closed_at) {
      mark_lapsed_votes(services_.standing, approval);
    }
    // One that waits for its caller may have lost a yes since it was approved.
    if (!approval.closed_at && approval.state == ApprovalState::approved &&
        !are_met(approval.decision.approvals, approval.votes)) {
      approval.state = ApprovalState::pending;
      approval.decided_at.reset();
    }
    if (add_vote(approval, {caller, approves, comment, now()})) {
      save_approval(transaction, services_.audit, approval, "approval.voted",
                    {{"voter", caller.subject()},
                     {"vote", approves ? "approve" : "deny"},
                     {"signed_in", caller.signed_in ? "true" : "false"},
                     {"groups", join(caller.groups, " ")},
                     {"comment", comment}});
      if (approval.decided_at) {
        dispatcher_.gate.asking().announcer.announce(
            transaction, own, approves ? "approval.approved" : "approval.denied",
            to_json(approval));
      }
      transaction.commit();
    }
  }
  attend(own, approval_id);
  return find(caller, tenant, approval_id);
}

bool ApprovalDesk::withdraw(const std::string& tenant, const std::string& operation_id,
                            const std::string& reason) {
  std::vector<Approval> own;
  {
    Snapshot snapshot = services_.database.read();
    own = approvals_of_operation(snapshot, tenant, operation_id);
  }
  return std::ranges::any_of(own, [&](const Approval& approval) {
    return !approval.closed_at && approval.sequel != Sequel::is_claimed && !holder_of(approval) &&
           close(approval, ApprovalState::withdrawn, OperationState::cancelled, reason);
  });
}

Approval ApprovalDesk::take_back(const Identity& caller, const Tenant& tenant,
                                 const std::string& approval_id) {
  const Approval seen = find(caller, tenant, approval_id);
  if (caller.role == Role::approver) {
    throw Error(ErrorKind::forbidden, "an approver cannot withdraw an approval, only deny it");
  }
  require_here(holder_of(seen), "the approval " + approval_id);
  close(seen, ApprovalState::withdrawn, OperationState::cancelled,
        caller.subject() + " withdrew its approval");
  Approval approval = find(caller, tenant, approval_id);
  if (approval.state != ApprovalState::withdrawn) {
    throw Error(ErrorKind::conflict, "the approval " + approval_id + " is " +
                                         std::string(name_of(approval.state)) + ", and closed");
  }
  return approval;
}

std::vector<Approval> ApprovalDesk::withdraw_all(
    const std::function<bool(const Identity&)>& concerns, const std::string& reason) {
  std::vector<Approval> open;
  {
    Snapshot snapshot = services_.database.read();
    open = open_approvals(snapshot);
  }
  std::vector<Approval> closed;
  for (Approval& approval : open) {
    if (concerns(approval.caller) && !holder_of(approval) &&
        close(approval, ApprovalState::withdrawn, OperationState::cancelled, reason)) {
      closed.push_back(std::move(approval));
    }
  }
  return closed;
}

void ApprovalDesk::attend(const std::string& tenant, const std::string& approval_id) {
  AlarmClock& alarms = dispatcher_.gate.asking().alarms;
  const std::string key = Asking::alarm_key({.approval_id = approval_id, .caller = {tenant}});
  try {
    std::optional<Approval> approval;
    {
      Snapshot snapshot = services_.database.read();
      approval = find_approval(snapshot, tenant, approval_id);
    }
    if (!approval || approval->closed_at) {
      return;
    }
    if (const std::optional<Replica> holder = holder_of(*approval)) {
      services_.assignments.ask(holder->replica_id, {Duty::attend_approval, tenant, approval_id});
    } else if (approval->state == ApprovalState::denied) {
      close(*approval, ApprovalState::denied, OperationState::denied, why_denied(*approval));
    } else if (approval->expires_at <= now()) {
      close(*approval, ApprovalState::expired, OperationState::denied,
            "its approval expired at " + format_time(approval->expires_at));
    } else if (approval->state == ApprovalState::approved &&
               approval->sequel != Sequel::is_claimed) {
      services_.faults.reach("release");
      try {
        release(*approval);
      } catch (const Elsewhere& elsewhere) {
        hand_over(*approval, elsewhere);
      }
    } else {
      alarms.set(key, approval->expires_at);
    }
  } catch (const std::exception& error) {
    log_line("cannot act on the approval " + approval_id + " yet: " + error.what());
    alarms.set(key, now() + pause_after_failure);
  }
}

// Its environment or its volumes stayed behind when it was taken over.
void ApprovalDesk::hand_over(const Approval& approval, const Elsewhere& elsewhere) {
  const std::string& tenant = approval.caller.tenant;
  Transaction transaction = services_.database.begin();
  const Replica holder = services_.replicas.find(elsewhere.replica_id());
  if (!holder.is_present() || holder.replica_id == services_.replicas.own_id()) {
    throw Error(ErrorKind::unavailable, elsewhere.what());
  }
  services_.ledger.hand_over(transaction, tenant, approval.operation_id, holder.epoch);
  services_.assignments.tell(transaction, holder.replica_id,
                             {Duty::attend_approval, tenant, approval.approval_id});
  transaction.commit();
  dispatcher_.gate.asking().lobby.send_away(tenant, approval.operation_id);
}

void ApprovalDesk::release(const Approval& approval) {
  // While the rules cannot be read, there is no answer.
  services_.refresh_policy();
  auto outcome = dispatcher_.gate.admit_approved(approval);
  if (const auto* obstacle = std::get_if<Gate::Obstacle>(&outcome)) {
    close(approval, ApprovalState::approved, obstacle->state, obstacle->reason);
    return;
  }
  dispatcher_.gate.asking().alarms.cancel(Asking::alarm_key(approval));
  if (auto& [entry, options] = std::get<Gate::Released>(outcome); entry.admitted) {
    dispatcher_.start(approval.caller, std::move(entry), options);
  }
}

bool ApprovalDesk::close(const Approval& seen, ApprovalState state, OperationState outcome,
                         const std::string& reason) {
  Asking& asking = dispatcher_.gate.asking();
  const std::string& tenant = seen.caller.tenant;
  Transaction transaction = services_.database.begin();
  Approval approval = find_approval(transaction, tenant, seen.approval_id).value();
  if (approval.closed_at) {
    return false;
  }
  const bool is_news = std::exchange(approval.state, state) != state;
  approval.closed_at = now();
  approval.reason = redact(services_.secrets.patterns(tenant), reason);
  save_approval(transaction, services_.audit, approval, "approval.closed",
                {{"reason", *approval.reason}});
  if (is_news) {
    asking.announcer.announce(transaction, tenant, "approval." + std::string(name_of(state)),
                              to_json(approval));
  }
  asking.alarms.cancel(Asking::alarm_key(approval));
  if (approval.sequel == Sequel::is_claimed) {
    transaction.commit();
    return true;
  }
  Operation operation = services_.ledger.find(tenant, approval.operation_id).value();
  const std::shared_ptr<LiveOperation> live = asking.lobby.join(operation);
  operation.state = outcome;
  operation.reason = reason;
  operation.retryable = outcome == OperationState::not_executed;
  operation.trace.push_back({"approval", Stage::request, now(), reason});
  record_outcome(services_, transaction, OperationState::awaiting_approval, operation);
  transaction.commit();
  asking.lobby.leave(operation);
  live->await_approval(std::nullopt);
  live->finish(std::make_shared<const Operation>(std::move(operation)));
  return true;
}

}  // namespace provost
