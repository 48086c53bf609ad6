#include "harness/operation_network.h"

#include "base/codec.h"
#include "base/log.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr std::string_view journal_suffix = ".network";

}  // namespace

OperationNetwork::OperationNetwork(Services& services, const CheckedTicket& ticket,
                                   const Resolution& resolution,
                                   std::function<Decision()> decide_again,
                                   const Interrupts& interrupts, std::string spool_prefix)
    : services_(services),
      ticket_(ticket),
      resolution_(resolution),
      decide_again_(std::move(decide_again)),
      interrupts_(interrupts),
      journal_name_(std::move(spool_prefix.append(journal_suffix))),
      log_([this] { return services_.secrets.patterns(ticket_.claims().tenant); },
           [this](const NetworkEvent& event) { write_journal(event); }) {}

std::unique_ptr<GatewaySession> OperationNetwork::open(const Grants& grants,
                                                       std::optional<std::uint64_t> check) {
  const TicketClaims& claims = ticket_.claims();
  std::unique_ptr<GatewaySession> session = services_.gateway.open(
      ticket_,
      {claims.tenant, grants, resolution_.secret_ids, check, claims.policy_version, decide_again_,
       [this] { return interrupts_.cancelled(); }},
      log_);
  if (!grants.secret_names().empty()) {
    Transaction transaction = services_.database.begin(Durability::deferred);
    services_.audit.append(transaction, claims.tenant, "credential.issued",
                           {{"operation_id", claims.operation_id},
                            {"subject", claims.subject},
                            {"ticket_nonce", claims.nonce},
                            {"for", check ? "check " + std::to_string(*check) : "action"},
                            {"secrets", join(grants.secrets, " ")},
                            {"ssh_keys", join(grants.ssh_keys, " ")},
                            {"unsafe_expose_secrets", join(grants.exposed_secrets, " ")}});
    transaction.commit();
  }
  return session;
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

Ending run_in_session(Environment& environment, Command command, CommandLinks links,
                      std::unique_ptr<GatewaySession> session) {
  command.env.merge(session->variables());
  links.egress = session.get();
  session->expire_in(command.timeout);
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
  std::vector<NetworkEvent> events;
  if (const std::optional<Blob> journal = blobs.adopt(spool_prefix + std::string(journal_suffix))) {
    const std::string text = read_at(blobs.open(journal->content_hash).get(), 0, journal->size);
    // The crash may have cut the last line short.
    for (const std::string& line : split(text.substr(0, text.rfind('\n') + 1), '\n')) {
      events.push_back(from_json_text<NetworkEvent>(line, "the journal of network events"));
    }
  }
  return events;
}

}  // namespace provost
