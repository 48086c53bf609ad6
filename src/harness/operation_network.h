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
  OperationNetwork(Services& services, const CheckedTicket& ticket, const Resolution& resolution,
                   std::function<Decision()> decide_again, const Interrupts& interrupts,
                   std::string spool_prefix);

  // Issues the credentials, and audits that.
  std::unique_ptr<GatewaySession> open(const Grants& grants,
                                       std::optional<std::uint64_t> check = {});

  std::vector<NetworkEvent> events() const { return log_.events(); }
  void forget_journal();

 private:
  void write_journal(const NetworkEvent& event);

  Services& services_;
  const CheckedTicket& ticket_;
  const Resolution& resolution_;
  std::function<Decision()> decide_again_;
  const Interrupts& interrupts_;
  std::string journal_name_;
  std::unique_ptr<BlobWriter> journal_;
  NetworkLog log_;
};

// Runs the command with the session's variables and network. The session ends with it.
Ending run_in_session(Environment& environment, Command command, CommandLinks links,
                      std::unique_ptr<GatewaySession> session);

std::vector<NetworkEvent> recover_network_events(BlobStore& blobs, const std::string& spool_prefix);

}  // namespace provost
