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

std::string hash_without_snapshot(Proposal fork) {
  std::get<LifecycleAction>(fork.action).terms.snapshot_id.clear();
  return request_hash(fork);
}

// All who may be the one that holds the token.
std::vector<std::string> people_behind(const Identity& voter) {
  std::vector<std::string> people{voter.user};
  people.insert(people.end(), voter.issuers.begin(), voter.issuers.end());
  return people;
}

std::optional<std::string> find_interest(const Approval& approval, const Identity& voter) {
  for (const std::string& user : people_behind(voter)) {
    const std::string issued = user == voter.user ? "" : " and issued this token";
    if (user == approval.caller.user) {
      return "it was asked for by or on behalf of " + user +
             (issued.empty() ? "" : ", who issued this token");
    }
    if (std::ranges::count(approval.contributors, user) > 0) {
      return (user + " has run a command or written a file in ")
          .append(approval.environment_id)
          .append(issued);
    }
  }
  return std::nullopt;
}

}  // namespace

std::string binding_of(const Proposal& proposal, const Resolution& resolution) {
  const auto* lifecycle = std::get_if<LifecycleAction>(&proposal.action);
  if (lifecycle == nullptr) {
    return resolution.fingerprint;
  }
  // Each attempt at a fork takes a snapshot of its own.
  const Origin& origin = resolution.environment.origin;
  const bool is_fork = lifecycle->verb == LifecycleVerb::fork;
  return sha256(canonical_json(json::array{
      is_fork ? hash_without_snapshot(proposal) : resolution.request_hash, resolution.target,
      resolution.template_digest +
          (resolution.environment.is_local() ? "" : " on " + origin.provider),
      to_json(resolution.scope), to_json(resolution.secret_ids), origin.base_digest,
      is_fork ? std::string() : origin.snapshot_id}));
}

std::optional<std::string> object_to_voter(const Approval& approval, const Identity& voter) {
  if (voter.role == Role::agent) {
    return "an agent never decides on an approval";
  }
  // The owner holds no token, and on a machine of one's own there is nobody else to ask.
  if (const auto interest = find_interest(approval, voter); interest && voter.role != Role::owner) {
    return *interest + ", so somebody else must decide";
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
    std::set<std::string> counted;
    std::size_t yeses = 0;
    for (const Vote& vote : votes) {
      const std::vector<std::string> people = people_behind(vote.voter);
      if (vote.approves && !vote.lapsed && qualifies(vote.voter, need) &&
          std::ranges::none_of(people, [&](const auto& user) { return counted.contains(user); })) {
        counted.insert(people.begin(), people.end());
        ++yeses;
      }
    }
    return yeses >= need.count;
  });
}

}  // namespace provost
