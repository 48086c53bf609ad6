#include "control/approvals/voting.h"

#include <algorithm>
#include <set>

#include "base/hash.h"
#include "base/text.h"
#include "contract/json.h"

namespace provost {
namespace {

bool qualifies(const Identity& voter, const ApprovalNeed& need) {
  return voter.role != Role::agent && (voter.signed_in || !need.signed_in) &&
         (need.group.empty() || std::ranges::count(voter.groups, need.group) > 0);
}

}  // namespace

std::string binding_of(const Proposal& proposal, const Resolution& resolution) {
  const auto* lifecycle = std::get_if<LifecycleAction>(&proposal.action);
  if (lifecycle == nullptr) {
    return resolution.fingerprint;
  }
  return sha256(canonical_json(json::array{
      resolution.request_hash, resolution.target, resolution.template_digest,
      to_json(resolution.scope), to_json(resolution.secret_ids),
      resolution.environment.origin.base_digest, resolution.environment.origin.snapshot_id}));
}

std::optional<std::string> object_to_voter(const Approval& approval, const Identity& voter) {
  if (voter.role == Role::agent) {
    return "an agent never decides on an approval";
  }
  // The owner holds no token, and on a machine of one's own there is nobody else to ask.
  if (voter.role != Role::owner && voter.user == approval.caller.user) {
    return "it was asked for by or on behalf of " + voter.user + ", so somebody else must decide";
  }
  const std::vector<ApprovalNeed>& needs = approval.decision.approvals;
  if (std::ranges::any_of(needs, [&](const auto& need) { return qualifies(voter, need); })) {
    return std::nullopt;
  }
  std::vector<std::string> wanted;
  std::ranges::transform(needs, std::back_inserter(wanted), &ApprovalNeed::text);
  return "it needs " + join(wanted, " and ") +
         (std::ranges::any_of(needs, &ApprovalNeed::signed_in) ? "; `provost login` signs in" : "");
}

bool are_met(const std::vector<ApprovalNeed>& needs, const std::vector<Vote>& votes) {
  return std::ranges::all_of(needs, [&](const ApprovalNeed& need) {
    std::set<std::string> people;
    for (const Vote& vote : votes) {
      if (vote.approves && qualifies(vote.voter, need)) {
        people.insert(vote.voter.user);
      }
    }
    return people.size() >= need.count;
  });
}

}  // namespace provost
