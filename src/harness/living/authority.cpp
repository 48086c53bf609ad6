#include "harness/living/authority.h"

#include "base/text.h"
#include "control/environments/description.h"
#include "execution/gateway/gateway.h"
#include "harness/environment_network.h"
#include "harness/living/denial.h"
#include "harness/living/living_parts.h"
#include "harness/operation_network.h"
#include "harness/restore/recheck.h"

namespace provost {

Proposal lifecycle_proposal(LifecycleVerb verb, const std::string& environment_id,
                            const EnvironmentSpec& spec, const LivingTerms& terms) {
  return {.action = LifecycleAction{verb, environment_id, terms},
          .environment = spec,
          .labels = terms.labels};
}

void require_completed(const Operation& outcome) {
  const std::string reason = outcome.reason.value_or(std::string(name_of(outcome.state)));
  if (outcome.state == OperationState::denied) {
    const std::string& rule_id = outcome.decision.rule_id;
    throw Denial("denied by " + in_backticks(rule_id) + ": " + reason + " (operation " +
                     outcome.operation_id + ")",
                 rule_id);
  }
  if (outcome.state != OperationState::completed) {
    throw Error(outcome.retryable ? ErrorKind::unavailable : ErrorKind::invalid, reason);
  }
}

void drop_lost_secrets(Services& services, const std::string& tenant, Grants& grants) {
  for (const std::string& name : grants.secret_names()) {
    const std::optional<SecretRecord> secret = services.secrets.find(tenant, name);
    if (!secret || (secret->expires_at && *secret->expires_at <= now())) {
      grants.drop_secret(name);
    }
  }
}

OpenSession session_opener(Services& services, const Authority& authority) {
  if (std::get<LifecycleAction>(authority.proposal.action).terms.targets.empty()) {
    return {};
  }
  const Identity& caller = authority.operation.caller;
  const SessionTerms granted{.tenant = caller.tenant,
                             .grants = authority.resolution.environment.grants,
                             .secret_ids = authority.resolution.secret_ids,
                             .policy_version = authority.ticket.claims().policy_version,
                             .decide_again = decision_on(services.policy, caller,
                                                         authority.proposal, authority.resolution),
                             .is_cancelled = [] { return false; },
                             .use = use_under(services, authority)};
  return [&services, ticket = authority.ticket, granted](NetworkLog& log) {
    SessionTerms terms = granted;
    drop_lost_secrets(services, terms.tenant, terms.grants);
    audit_credentials(services, ticket.claims(), terms.grants, "targets");
    return services.gateway.open(ticket, std::move(terms), log);
  };
}

void open_network(LivingParts& parts, const Turn& turn, const Authority& authority) {
  turn->network().open(authority, turn->sandbox()->environment());
  turn->open_session = session_opener(parts.services, authority);
  turn->note_network(true);
}

void close_network(const Turn& turn) {
  turn->note_network(false);
  turn->network().close();
  turn->open_session = {};
}

void reopen_network(LivingParts& parts, const Turn& turn) {
  const std::shared_ptr<const EnvironmentRecord> record = turn->record();
  // A config that cannot be read is no answer.
  parts.services.refresh_policy();
  Proposal proposal =
      lifecycle_proposal(LifecycleVerb::resume, turn->id(), record->spec, record->terms);
  drop_lost_secrets(parts.services, record->tenant, proposal.environment.grants);
  try {
    require_completed(
        *parts.chain.renew(owner_of(*record), std::move(proposal),
                           [&](const Authority& given) { open_network(parts, turn, given); }));
  } catch (const Error& error) {
    // Anything else may pass, so the next command tries again.
    if (error.kind() != ErrorKind::forbidden && error.kind() != ErrorKind::invalid) {
      throw;
    }
    turn->change(Durability::deferred, [&](EnvironmentRecord& changed) {
      changed.problem = std::string("it has had no network since the daemon restarted: ") +
                        error.what() + "; `provost env update` or a resume asks again";
    });
    turn->note_network(true);
  }
}

Circumstances present_circumstances(LivingParts& parts, const Turn& turn) {
  const std::shared_ptr<const EnvironmentRecord> record = turn->record();
  parts.services.refresh_policy();
  const bool can_look = static_cast<bool>(turn->open_session);
  Circumstances present = note_circumstances(
      parts.services, owner_of(*record), record->spec,
      can_look ? record->terms.targets : std::vector<std::string>(), turn->open_session);
  if (!can_look) {
    present.targets = record->circumstances.targets;
  }
  // A secret that it has lost meanwhile is for the restore to find, and so is another system than
  // the one that it has run on.
  present.secret_ids.insert(record->circumstances.secret_ids.begin(),
                            record->circumstances.secret_ids.end());
  present.template_digest = record->circumstances.template_digest;
  return present;
}

}  // namespace provost
