#include "harness/admission.h"

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "control/ledger/kept_proposals.h"
#include "control/policy/granting.h"
#include "control/secrets/redaction/redactor.h"
#include "control/secrets/secret_use.h"
#include "harness/approvals/lapses.h"
#include "harness/calls/route_access.h"
#include "harness/profiles/profiles.h"
#include "harness/queueing.h"
#include "harness/resolution.h"
#include "harness/templates/version_choice.h"
#include "verifier/verify.h"

namespace provost {
namespace {

class StaleTicket : public Error {
 public:
  explicit StaleTicket(const std::string& message) : Error(ErrorKind::forbidden, message) {}
};

void audit(Services& services, const Identity& caller, std::string event, AuditDetails details) {
  details["subject"] = caller.subject();
  Transaction transaction = services.database.begin();
  services.audit.append(transaction, caller.tenant, std::move(event), details);
  transaction.commit();
}

[[noreturn]] void refuse_ticket(Services& services, const Identity& caller,
                                const std::string& operation_id, const TicketRefusal& refusal) {
  audit(services, caller, "ticket.refused",
        {{"operation_id", abbreviate(printable(operation_id), 128)},
         {"reason", std::string(name_of(refusal.fault))},
         {"detail", abbreviate(refusal.detail, kibibyte)}});
  if (refusal.fault == TicketFault::expired || refusal.fault == TicketFault::wrong_fingerprint) {
    throw StaleTicket(refusal.message());
  }
  throw Error(ErrorKind::forbidden, refusal.message());
}

bool is_same_request(const Operation& first, const Identity& caller, const Proposal& proposal) {
  return first.caller == caller && first.request_hash == request_hash(proposal);
}

}  // namespace

Entry Gate::admit(const Identity& caller, Proposal proposal, SubmitOptions options) {
  // The first outcome stands even if the workspace or the policy has changed since.
  if (is_repeat(caller, proposal)) {
    return {proposal.operation_id};
  }
  if (proposal.operation_id.empty()) {
    proposal.operation_id = new_id("op");
  }
  Resolution resolution = understand(caller, proposal);
  Ruling ruling = decide(caller, proposal, resolution);
  if (ruling.decision.effect == Effect::ask) {
    ruling = ask(caller, proposal, resolution, std::move(ruling.decision), options);
  }
  if (ruling.ticket) {
    require_ticket(services_, ruling.ticket->text, caller, proposal.operation_id, resolution);
  }
  return enter(caller, std::move(proposal), std::move(resolution), std::move(ruling), options);
}

Entry Gate::admit_clean_up(const Identity& owner, Proposal proposal) {
  proposal.operation_id = new_id("op");
  Resolution resolution = resolve(owner, proposal, services_, environments_);
  Ruling ruling = services_.policy.authorize_clean_up(owner, proposal, resolution, now());
  return enter(owner, std::move(proposal), std::move(resolution), std::move(ruling),
               {.is_upkeep = true});
}

Admitted Gate::readmit(Operation operation) {
  const Identity& caller = operation.caller;
  std::optional<Proposal> sent = recall_proposal(services_.database, services_.secrets, operation);
  if (!sent) {
    throw Error("its proposal is no longer kept");
  }
  Proposal& proposal = *sent;
  proposal.environment.reference = operation.environment_id.value();
  // Its scopes may have narrowed since, and its checks are still the ones that were allowed.
  Proposal bare = proposal;
  bare.checks.clear();
  Resolution resolution = resolve(caller, bare, services_, environments_);
  for (const Grants* grants : proposal.all_grants()) {
    for (const std::string& name : grants->secret_names()) {
      const std::optional<SecretRecord> secret = services_.secrets.find(caller.tenant, name);
      const bool is_bound = secret && secret->created_at < operation.created_at;
      resolution.secret_ids[name] = is_bound ? secret->secret_id : "";
    }
  }
  operation.proposal.environment.grants = resolution.environment.grants;
  auto live = std::make_shared<LiveOperation>(operation.operation_id, operation.run_id);
  in_flight_.add(caller.tenant, live, resolution.environment_id,
                 queueing_.readmit(operation, resolution));
  return {std::move(proposal), std::move(resolution), std::move(operation), std::move(live)};
}

Resolution Gate::resolve_again(const Identity& caller, const Proposal& proposal,
                               const Resolution& earlier) {
  return resolve(caller, proposal, services_, environments_, &earlier);
}

Authorization Gate::authorize(const Identity& caller, Proposal proposal) {
  if (proposal.operation_id.empty()) {
    proposal.operation_id = new_id("op");
  }
  Resolution resolution = understand(caller, proposal);
  Ruling ruling = decide(caller, proposal, resolution);
  if (ruling.decision.effect == Effect::ask) {
    pin_workspace(caller, proposal, resolution, false);
    ruling = decide_with_claim(caller, proposal, resolution, std::move(ruling.decision));
    if (ruling.ticket) {
      asking_.note_ticket(*resolution.approval, ruling.ticket->claims.nonce);
    }
  }
  const SharedPatterns secrets = services_.secrets.patterns(caller.tenant);
  std::vector<std::string> words = words_of(proposal.action);
  for (std::string& word : words) {
    word = redact(secrets, word);
  }
  audit(services_, caller, ruling.ticket ? "ticket.issued" : "ticket.denied",
        {{"operation_id", proposal.operation_id},
         {"command", abbreviate(printable(shell_words(words)), kibibyte)},
         {"fingerprint", resolution.fingerprint},
         {"target", resolution.target},
         {"rule_id", ruling.decision.rule_id},
         {"policy_version", ruling.decision.policy_version},
         {"nonce", ruling.ticket ? ruling.ticket->claims.nonce : ""}});
  return {proposal.operation_id, std::move(ruling.decision),
          ruling.ticket ? std::optional(ruling.ticket->text) : std::nullopt};
}

Entry Gate::admit(const Identity& caller, const std::string& ticket, Proposal proposal) {
  const auto claims = services_.ticket_checker.read(ticket);
  if (const auto* refusal = std::get_if<TicketRefusal>(&claims)) {
    refuse_ticket(services_, caller, proposal.operation_id, *refusal);
  }
  if (proposal.operation_id.empty()) {
    proposal.operation_id = std::get<TicketClaims>(claims).operation_id;
  }
  // A reply may have been lost, and the ticket may have expired since it did its work.
  const std::optional<Operation> first =
      services_.ledger.find(caller.tenant, proposal.operation_id);
  if (first && first->ticket == ticket && is_same_request(*first, caller, proposal)) {
    return {proposal.operation_id};
  }
  const std::shared_ptr<const Approval> approval =
      asking_.claimed_by(caller, proposal.operation_id);
  if (approval) {
    proposal.environment.origin = approval->origin;
  }
  Resolution resolution = understand(caller, proposal);
  // A roll-out that has begun or ended since does not move a ticket to another version.
  if (const std::string& bound = std::get<TicketClaims>(claims).fingerprint;
      resolution.fingerprint != bound) {
    for (const Proposal& pinned : on_rollout_versions(services_, caller, proposal)) {
      if (Resolution other = understand(caller, pinned); other.fingerprint == bound) {
        resolution = std::move(other);
      }
    }
  }
  const CheckedTicket checked =
      require_ticket(services_, ticket, caller, proposal.operation_id, resolution);
  if (approval) {
    const auto present = std::make_shared<Approval>(*approval);
    if (const std::optional<std::string> lapse = find_lapse(services_, *present)) {
      refuse_ticket(services_, caller, proposal.operation_id, {TicketFault::revoked, *lapse});
    }
    resolution.approval = present;
  }
  // A ticket does not outlast a change of the rules that would deny it or add checks to it.
  Ruling ruling = without_asking({decide_without_ticket(caller, proposal, resolution)});
  if (ruling.decision.effect == Effect::allow) {
    ruling.ticket = {ticket, checked.claims()};
  }
  return enter(caller, std::move(proposal), std::move(resolution), std::move(ruling));
}

Decision Gate::preview(const Identity& caller, const Proposal& proposal) {
  return decide_without_ticket(caller, proposal, understand(caller, proposal));
}

Resolution Gate::understand(const Identity& caller, const Proposal& proposal) {
  proposal.validate();
  for (const Check& check : proposal.checks) {
    validate_check_pattern(check);
  }
  services_.refresh_policy();
  return resolve(caller, proposal, services_, environments_);
}

Ruling Gate::decide(const Identity& caller, const Proposal& proposal,
                    const Resolution& resolution) {
  services_.faults.reach("decide");
  std::optional<Decision> bar = find_bar(caller, proposal, resolution);
  return bar ? Ruling{std::move(*bar)}
             : services_.policy.authorize(caller, proposal, resolution, now());
}

Decision Gate::decide_without_ticket(const Identity& caller, const Proposal& proposal,
                                     const Resolution& resolution) const {
  std::optional<Decision> bar = find_bar(caller, proposal, resolution);
  return bar ? std::move(*bar) : services_.policy.decide(caller, proposal, resolution);
}

// What denies it by the records of tokens, profiles and secrets, which the rules know nothing of.
std::optional<Decision> Gate::find_bar(const Identity& caller, const Proposal& proposal,
                                       const Resolution& resolution) const {
  std::optional<Prohibition> bar = services_.standing.object_to(caller);
  if (!bar) {
    bar = services_.profiles->object_to(caller, resolution.environment, proposal.action);
  }
  for (const Grants* grants : grants_in(proposal, resolution)) {
    for (const std::string& name : grants->secret_names()) {
      const std::optional<SecretRecord> secret = services_.secrets.find(caller.tenant, name);
      if (auto objection = secret && !bar ? object_to_use(*secret, {caller}) : std::nullopt) {
        bar = Prohibition{"builtin.secret-binding", std::move(*objection)};
      }
    }
  }
  if (auto objection =
          resolution.capability && !bar
              ? object_to_all_routes(services_, caller, *resolution.capability, *proposal.call())
              : std::nullopt) {
    bar = Prohibition{"builtin.route-access", std::move(*objection)};
  }
  if (!bar) {
    return std::nullopt;
  }
  return Decision{Effect::deny, std::move(bar->rule_id), std::move(bar->reason), Risk::high,
                  services_.policy.version()};
}

void Gate::require_still_allowed(const Operation& operation, const Proposal& proposal,
                                 const Resolution& earlier) {
  Resolution present = understand(operation.caller, proposal);
  present.approval = earlier.approval;
  if (present.fingerprint != operation.fingerprint) {
    throw Error(ErrorKind::conflict, "its capability or a secret has changed");
  }
  if (services_.revocations.is_revoked(operation.caller.tenant,
                                       operation.ticket_nonce.value_or(""))) {
    throw Error(ErrorKind::forbidden, "its ticket has been revoked");
  }
  if (const Decision decision = decide_without_ticket(operation.caller, proposal, present);
      decision.effect != Effect::allow) {
    throw Error(ErrorKind::forbidden, "the rule " + decision.rule_id + " no longer allows it");
  }
}

bool Gate::is_repeat(const Identity& caller, const Proposal& proposal) const {
  const std::optional<Operation> first =
      proposal.operation_id.empty() ? std::nullopt
                                    : services_.ledger.find(caller.tenant, proposal.operation_id);
  if (first && !is_same_request(*first, caller, proposal)) {
    refuse_conflict(proposal.operation_id);
  }
  return first.has_value();
}

void refuse_conflict(const std::string& operation_id) {
  throw Error(ErrorKind::conflict, "the operation id " + operation_id +
                                       " is in use for another proposal or subject; nothing was "
                                       "run. Choose a new id");
}

Ruling without_asking(Ruling ruling) {
  if (ruling.decision.effect == Effect::ask) {
    ruling.decision.effect = Effect::deny;
    ruling.decision.reason += "; the rules have changed, so ask for it anew";
  }
  return ruling;
}

bool is_stale_ticket(const std::exception& error) {
  return dynamic_cast<const StaleTicket*>(&error) != nullptr;
}

CheckedTicket require_ticket(Services& services, const std::string& ticket, const Identity& caller,
                             const std::string& operation_id, const Resolution& resolution,
                             Duration time_in_queue) {
  TicketCheck check = services.ticket_checker.check(ticket, caller, operation_id, resolution,
                                                    now() - time_in_queue);
  if (const auto* refusal = std::get_if<TicketRefusal>(&check)) {
    refuse_ticket(services, caller, operation_id, *refusal);
  }
  return std::get<CheckedTicket>(std::move(check));
}

}  // namespace provost
