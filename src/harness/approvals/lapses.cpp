#include "harness/approvals/lapses.h"

#include "control/approvals/voting.h"

namespace provost {

void mark_lapsed_votes(const Standing& standing, Approval& approval) {
  for (Vote& vote : approval.votes) {
    if (const auto objection = vote.approves ? standing.object_to(vote.voter) : std::nullopt) {
      vote.lapsed = objection->reason;
    }
  }
}

std::optional<std::string> find_lapse(const Services& services, Approval& approval) {
  for (const std::string& nonce : approval.ticket_nonces) {
    if (services.revocations.is_revoked(approval.caller.tenant, nonce)) {
      return "a ticket that was issued on " + approval.approval_id + " has been revoked";
    }
  }
  mark_lapsed_votes(services.standing, approval);
  if (are_met(approval.decision.approvals, approval.votes)) {
    return std::nullopt;
  }
  std::string lapse;
  for (const Vote& vote : approval.votes) {
    if (vote.lapsed) {
      lapse = "the yes of " + vote.voter.user + " no longer counts: " + *vote.lapsed;
    }
  }
  return lapse;
}

}  // namespace provost
