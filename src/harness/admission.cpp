#include "harness/admission.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/ids.h"
#include "base/text.h"
#include "control/ledger/kept_proposals.h"
#include "control/secrets/redaction/redactor.h"
#include "harness/outcome.h"
#include "harness/queueing.h"
#include "harness/redaction.h"
#include "harness/resolution.h"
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

[[noreturn]] void refuse_conflict(const std::string& operation_id) {
  throw Error(ErrorKind::conflict, "the operation id " + operation_id +
                                       " is in use for another proposal or subject; nothing was "
                                       "run. Choose a new id");
}

bool is_same_request(const Operation& first, const Identity& caller, const Proposal& proposal) {
  return first.caller == caller && first.request_hash == request_hash(proposal);
}

// Nobody can be asked, so the cautious answer stands in.
Decision without_approvals(Decision decision) {
  if (decision.effect == Effect::ask) {
    decision.effect = Effect::deny;
    decision.reason += "; that needs an approval, and this version cannot ask for one";
  }
  return decision;
}

Proposal without_file_contents(Proposal proposal) {
  constexpr std::size_t longest_recorded_content = 4 * kibibyte;
  if (auto* action = std::get_if<FileAction>(&proposal.action);
      action != nullptr && action->content && action->content->size() > longest_recorded_content) {
    action->content = sha256(*action->content);
  }
  for (Check& check : proposal.checks) {
    if (auto* command = std::get_if<CommandCheck>(&check)) {
      for (CheckFile& file : command->files) {
        file.content = sha256(file.content);
      }
    }
  }
  return proposal;
}

Operation new_operation(const Identity& caller, const Proposal& proposal,
                        const Resolution& resolution, Ruling ruling, const Provider& provider) {
  Operation operation{.operation_id = proposal.operation_id,
                      .run_id = proposal.run_id.empty() ? new_id("run") : proposal.run_id,
                      .caller = caller,
                      .proposal = without_file_contents(proposal),
                      .request_hash = resolution.request_hash,
                      .fingerprint = resolution.fingerprint,
                      .target = resolution.target,
                      .decision = std::move(ruling.decision),
                      .provenance = {caller.subject(), resolution.fingerprint, provider.name(),
                                     resolution.template_digest},
                      .created_at = now()};
  if (!resolution.environment_id.empty()) {
    operation.environment_id = resolution.environment_id;
    // For the receipt. The proposal's JSON has only the reference.
    operation.proposal.environment.grants = resolution.environment.grants;
  } else if (const auto* lifecycle = std::get_if<LifecycleAction>(&proposal.action)) {
    operation.environment_id = lifecycle->environment_id;
  }
  if (!ruling.ticket) {
    operation.reason = operation.decision.reason;
    operation.finished_at = operation.created_at;
    operation.trace = {{"decide", Stage::request, operation.created_at, operation.reason}};
    return operation;
  }
  operation.state = OperationState::authorized;
  operation.ticket = std::move(ruling.ticket->text);
  operation.ticket_nonce = std::move(ruling.ticket->claims.nonce);
  operation.trace = {{"decide", Stage::request, operation.created_at},
                     {"admit", Stage::request, now()}};
  return operation;
}

}  // namespace

Entry Gate::admit(const Identity& caller, Proposal proposal, const SubmitOptions& options) {
  // The first outcome stands even if the workspace or the policy has changed since.
  if (is_repeat(caller, proposal)) {
    return {proposal.operation_id};
  }
  if (proposal.operation_id.empty()) {
    proposal.operation_id = new_id("op");
  }
  Resolution resolution = understand(caller, proposal);
  Ruling ruling = decide(caller, proposal, resolution);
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
  const Resolution resolution = understand(caller, proposal);
  Ruling ruling = decide(caller, proposal, resolution);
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
  Resolution resolution = understand(caller, proposal);
  const CheckedTicket checked =
      require_ticket(services_, ticket, caller, proposal.operation_id, resolution);
  // A ticket does not outlast a change of the rules that would deny it or add checks to it.
  Ruling ruling{without_approvals(services_.policy.decide(caller, proposal, resolution))};
  if (ruling.decision.effect == Effect::allow) {
    ruling.ticket = {ticket, checked.claims()};
  }
  return enter(caller, std::move(proposal), std::move(resolution), std::move(ruling));
}

Decision Gate::preview(const Identity& caller, const Proposal& proposal) {
  return services_.policy.decide(caller, proposal, understand(caller, proposal));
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
  Ruling ruling = services_.policy.authorize(caller, proposal, resolution, now());
  ruling.decision = without_approvals(std::move(ruling.decision));
  return ruling;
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

Entry Gate::enter(const Identity& caller, Proposal proposal, Resolution resolution, Ruling ruling,
                  const SubmitOptions& options) {
  services_.faults.reach("admit");
  const bool is_allowed = ruling.ticket.has_value();
  auto place = is_allowed ? queueing_.admit(caller, proposal, resolution, options) : nullptr;
  Operation operation =
      new_operation(caller, proposal, resolution, std::move(ruling), services_.provider);
  if (is_allowed) {
    operation.manifest =
        manifests_.make_manifest(caller.tenant, proposal, resolution, operation.decision);
  }
  operation.retry_of = options.retry_of;
  operation.replay_of = options.replay_of;
  redact_request(operation, services_.secrets.patterns(caller.tenant));
  const std::string id = operation.operation_id;

  // The synced commit before dispatch covers an allowed operation's entry too.
  Transaction transaction =
      services_.database.begin(is_allowed ? Durability::deferred : Durability::synced);
  const Admission admission = services_.ledger.admit(transaction, operation);
  if (admission.outcome == Admission::Outcome::repeated) {
    return {id};
  }
  if (!admission.head) {
    refuse_conflict(id);
  }
  if (!is_allowed) {
    add_receipt(services_, transaction, operation, *admission.head);
    transaction.commit();
    return {id, true};
  }
  // Nobody sends a LifecycleAction again.
  if (!std::holds_alternative<LifecycleAction>(proposal.action)) {
    keep_proposal(transaction, services_.secrets, operation, proposal);
  }
  // Before the commit, so that whoever finds the entry also finds the operation in flight.
  auto live = std::make_shared<LiveOperation>(id, operation.run_id);
  in_flight_.add(caller.tenant, live, resolution.environment_id, std::move(place));
  try {
    transaction.commit();
  } catch (const std::exception&) {
    in_flight_.remove(caller.tenant, id);
    throw;
  }
  return {
      id, true,
      Admitted{std::move(proposal), std::move(resolution), std::move(operation), std::move(live)}};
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
