#include "harness/operation_network.h"

#include "base/codec.h"
#include "base/log.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr std::string_view journal_suffix = ".network";

// A crash may have cut the last line short.
std::string whole_lines(int file, std::uint64_t size) {
  std::string text = read_at(file, 0, size);
  text.resize(text.rfind('\n') + 1);
  return text;
}

std::vector<NetworkEvent> events_in(const std::string& text) {
  std::vector<NetworkEvent> events;
  for (const std::string& line : split(text, '\n')) {
    events.push_back(from_json_text<NetworkEvent>(line, "the journal of network events"));
  }
  return events;
}

}  // namespace

OperationNetwork::OperationNetwork(Services& services, const CheckedTicket& ticket,
                                   const Identity& caller, const Resolution& resolution,
                                   std::function<Decision()> decide_again,
                                   const Interrupts& interrupts, std::string spool_prefix)
    : services_(services),
      ticket_(ticket),
      caller_(caller),
      resolution_(resolution),
      decide_again_(std::move(decide_again)),
      interrupts_(interrupts),
      journal_name_(std::move(spool_prefix.append(journal_suffix))),
      log_(std::make_shared<NetworkLog>(
          [&services, tenant = ticket.claims().tenant] {
            return services.secrets.patterns(tenant);
          },
          [this](const NetworkEvent& event) { write_journal(event); })) {}

std::unique_ptr<GatewaySession> OperationNetwork::open(const Grants& grants,
                                                       std::optional<std::uint64_t> check) {
  const TicketClaims& claims = ticket_.claims();
  require_not_withdrawn(services_, caller_);
  SessionTerms terms{claims.tenant,
                     grants,
                     resolution_.secret_ids,
                     check,
                     claims.policy_version,
                     decide_again_,
                     [this] { return interrupts_.cancelled(); }};
  terms.use = {caller_, claims.operation_id};
  terms.kind = resolution_.environment.kind;
  std::unique_ptr<GatewaySession> session =
      services_.gateway.open(ticket_, std::move(terms), *log_);
  audit_credentials(services_, claims, grants,
                    check ? "check " + std::to_string(*check) : "action");
  return session;
}

void OperationNetwork::take_up() {
  journal_ = services_.blobs.reopen(journal_name_);
  if (journal_) {
    const std::string text = whole_lines(journal_->descriptor(), journal_->size());
    journal_ = services_.blobs.reopen(journal_name_, text.size());
    log_->restore(events_in(text));
  }
}

void OperationNetwork::forget_journal() {
  if (std::exchange(journal_, nullptr)) {
    services_.blobs.discard(journal_name_);
  }
}

// The event is in the log whatever becomes of the journal, which matters only after a crash.
void OperationNetwork::write_journal(const NetworkEvent& event) {
  try {
    if (!journal_) {
      journal_ = services_.blobs.create(journal_name_);
    }
    journal_->write(to_json_text(event) + "\n");
  } catch (const Error& error) {
    log_line(std::string("cannot journal a network event: ") + error.what());
  }
}

std::function<Decision()> decision_on(const Policy& policy, const Identity& caller,
                                      const Proposal& proposal, const Resolution& resolution) {
  return [&policy, asked = std::make_shared<const std::tuple<Identity, Proposal, Resolution>>(
                       caller, proposal, resolution)] {
    const auto& [who, what, resolved] = *asked;
    return policy.decide(who, what, resolved);
  };
}

void require_not_withdrawn(const Services& services, const Identity& caller) {
  if (const std::optional<Prohibition> withdrawal = services.standing.find_withdrawal(caller)) {
    throw Error(ErrorKind::forbidden, withdrawal->reason);
  }
}

void audit_credentials(Services& services, const TicketClaims& claims, const Grants& grants,
                       const std::string& holder) {
  if (grants.secret_names().empty()) {
    return;
  }
  Transaction transaction = services.database.begin(Durability::deferred);
  services.audit.append(transaction, claims.tenant, "credential.issued",
                        {{"operation_id", claims.operation_id},
                         {"subject", claims.subject},
                         {"ticket_nonce", claims.nonce},
                         {"for", holder},
                         {"secrets", join(grants.sent_secrets(), " ")},
                         {"ssh_keys", join(grants.ssh_keys, " ")},
                         {"unsafe_expose_secrets", join(grants.exposed_secrets, " ")}});
  transaction.commit();
}

Ending run_in_session(Environment& environment, Command command, CommandLinks links,
                      std::unique_ptr<GatewaySession> session) {
  command.env.merge(session->variables());
  links.egress = session.get();
  if (command.timeout != Duration()) {
    session->expire_in(command.timeout);
  }
  Ending ending = environment.run(command, links);
  if (ending.reason != EndReason::exited) {
    session->revoke();
  }
  session->finish();
  if (!ending.succeeded()) {
    ending.network_attempts = std::max(ending.network_attempts, session->denials());
  }
  return ending;
}

std::vector<NetworkEvent> recover_network_events(BlobStore& blobs,
                                                 const std::string& spool_prefix) {
  const auto journal = blobs.reopen(spool_prefix + std::string(journal_suffix));
  return events_in(journal ? whole_lines(journal->descriptor(), journal->size()) : "");
}

}  // namespace provost
