#include "harness/approvals/carrying_over.h"

#include <algorithm>

#include "control/approvals/voting.h"
#include "control/stored_record.h"

namespace provost {
namespace {

std::optional<Approval> latest_approval_of(Services& services, const std::string& tenant,
                                           const std::string& environment_id) {
  return find_record<Approval>(
      services.database.read(),
      "SELECT record FROM approvals WHERE tenant = $1 AND approval_id = (SELECT record ->> "
      "'approval_id' FROM operations WHERE tenant = $1 AND environment_id = $2 AND "
      "state = 'completed' AND record -> 'proposal' -> 'action' ->> 'type' = 'environment' AND "
      "record ->> 'approval_id' IS NOT NULL ORDER BY created_at DESC LIMIT 1)",
      {tenant, environment_id});
}

bool is_among(const std::vector<std::string>& some, const std::vector<std::string>& all) {
  return std::ranges::all_of(some,
                             [&](const auto& one) { return std::ranges::count(all, one) > 0; });
}

bool are_within(const Grants& present, const Grants& approved) {
  return present.network.level() <= approved.network.level() &&
         is_among(present.network.allow, approved.network.allow) &&
         is_among(approved.network.deny, present.network.deny) &&
         (approved.network.deny.empty() ||
          is_among(present.network.deny_except, approved.network.deny_except)) &&
         (present.headers.empty() || present.headers == approved.headers) &&
         (present.routes.empty() || present.routes == approved.routes) &&
         is_among(present.secrets, approved.secrets) &&
         is_among(present.ssh_keys, approved.ssh_keys) &&
         is_among(present.exposed_secrets, approved.exposed_secrets);
}

bool has_newer_secret(Services& services, const Approval& approval, const Grants& grants) {
  return std::ranges::any_of(grants.secret_names(), [&](const std::string& name) {
    const std::optional<SecretRecord> secret = services.secrets.find(approval.caller.tenant, name);
    return secret && secret->created_at > approval.created_at;
  });
}

}  // namespace

std::shared_ptr<const Approval> carry_over(Services& services, const Identity& caller,
                                           const Proposal& proposal, const Resolution& resolution) {
  const auto* lifecycle = std::get_if<LifecycleAction>(&proposal.action);
  std::optional<Approval> approval = latest_approval_of(
      services, caller.tenant,
      lifecycle != nullptr ? lifecycle->environment_id : resolution.environment_id);
  if (!approval) {
    return nullptr;
  }
  const Grants& grants = resolution.environment.grants;
  const std::string& start =
      lifecycle != nullptr ? lifecycle->terms.start : proposal.exec()->argv.back();
  if (start != std::get<LifecycleAction>(approval->proposal.action).terms.start ||
      !are_within(grants, approval->proposal.environment.grants) ||
      has_newer_secret(services, *approval, grants)) {
    return nullptr;
  }
  // An admin may have asked for it, and the environment's own user does not approve for itself.
  approval->caller = caller;
  approval->binding = binding_of(proposal, resolution);
  std::erase_if(approval->votes, [&](const Vote& vote) {
    return object_to_voter(*approval, vote.voter).has_value();
  });
  return std::make_shared<const Approval>(std::move(*approval));
}

}  // namespace provost
