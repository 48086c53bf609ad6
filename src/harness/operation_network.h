// One operation's use of the gateway: a session for each of its commands, and one log for all.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "execution/gateway/gateway.h"
#include "harness/services.h"

namespace provost {

class OperationNetwork {
 public:
  // Until forget_journal(), recover_network_events() can find the first event of each kind.
  OperationNetwork(Services& services, const CheckedTicket& ticket, const Identity& caller,
                   const Resolution& resolution, std::function<Decision()> decide_again,
                   const Interrupts& interrupts, std::string spool_prefix);

  // Issues the credentials, and audits that.
  std::unique_ptr<GatewaySession> open(const Grants& grants,
                                       std::optional<std::uint64_t> check = {});

  // For a session that is not this operation's own. It must get no new event after this is gone.
  const std::shared_ptr<NetworkLog>& log() const { return log_; }
  // Goes on with the journal of an earlier daemon.
  void take_up();

  std::vector<NetworkEvent> events() const { return log_->events(); }
  void forget_journal();

 private:
  void write_journal(const NetworkEvent& event);

  Services& services_;
  const CheckedTicket& ticket_;
  const Identity& caller_;
  const Resolution& resolution_;
  std::function<Decision()> decide_again_;
  const Interrupts& interrupts_;
  std::string journal_name_;
  std::unique_ptr<BlobWriter> journal_;
  std::shared_ptr<NetworkLog> log_;
};

// Asks policy about this proposal anew at each call. Holds copies of all but the policy.
std::function<Decision()> decision_on(const Policy& policy, const Identity& caller,
                                      const Proposal& proposal, const Resolution& resolution);

// Throws `forbidden` for a revoked token or a stopped tenant. An operation that asks this after it
// has entered the ledger is either refused here or found by the withdrawal.
void require_not_withdrawn(const Services& services, const Identity& caller);

// Does nothing if the grants have no secret. `holder` is an action, a check or an environment.
void audit_credentials(Services& services, const TicketClaims& claims, const Grants& grants,
                       const std::string& holder);

// Runs the command with the session's variables and network. The session ends with it.
Ending run_in_session(Environment& environment, Command command, CommandLinks links,
                      std::unique_ptr<GatewaySession> session);

std::vector<NetworkEvent> recover_network_events(BlobStore& blobs, const std::string& spool_prefix);

}  // namespace provost
