// The gateway: the only way from a sandbox to the network. A session holds the grants and
// credentials of one command in a fresh environment, or of all processes of a living one.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "contract/egress.h"
#include "contract/environment_spec.h"
#include "contract/grants.h"
#include "contract/identity.h"
#include "contract/network_report.h"
#include "execution/gateway/network_log.h"

namespace provost {

struct Catch;
struct CatchOutcome;
class CheckedTicket;
class Facilities;
class Policy;
class SecretStore;

inline constexpr std::size_t most_connections = 1024;  // of one session at a time

struct SessionTerms {
  std::string tenant;
  Grants grants;
  std::map<std::string, std::string> secret_ids;  // as the ticket binds them
  std::optional<std::uint64_t> check;             // absent: the action
  std::string policy_version;
  // What policy says about the proposal now. Asked once its version is another.
  std::function<Decision()> decide_again;
  std::function<bool()> is_cancelled;

  // Sessions that follow one another have the same placeholders if they have the same seed, and
  // one limit on bytes if they have the same count.
  std::string placeholder_seed;
  std::shared_ptr<std::atomic<std::uint64_t>> spent_bytes;

  SecretUse use;
  // Where a browser may run, its passwords, cookies and headers are treated as such.
  EnvironmentKind kind = EnvironmentKind::code;
  // Every cookie is made HttpOnly on its way in, so no reply may pass unread.
  bool closes_cookies = false;
  // Of a capability's own browser or desktop. It is asked first about each request that is held.
  std::function<std::optional<CatchOutcome>(const Catch&)> own_catcher;
};

// Dropping it revokes it, and waits until its connections are closed.
class GatewaySession : public Egress {
 public:
  // For the command: placeholders, and where to find the SSH agent and the trusted certificates.
  virtual std::map<std::string, std::string> variables() const = 0;

  // Takes these terms in place of its own, and cuts the connections that they do not allow. Throws,
  // and changes nothing, if a credential cannot be had.
  virtual void renew(const CheckedTicket& ticket, SessionTerms terms) = 0;

  // Changes that one term, and issues nothing anew.
  virtual void set_cookies_closed(bool are_closed) = 0;

  // The command starts now. At its timeout the session is revoked, whatever the command does.
  virtual void expire_in(Duration timeout) = 0;

  // The command has ended by itself. Gives what it sent a moment to get out, and then revokes.
  virtual void finish() = 0;

  virtual std::uint64_t denials() const = 0;
};

// Safe to use from many threads.
class Gateway {
 public:
  Gateway(const Policy& policy, std::function<void()> refresh_policy, SecretStore& secrets,
          std::string authority_file);
  Gateway(const Gateway&) = delete;
  Gateway& operator=(const Gateway&) = delete;
  ~Gateway();

  // For the daemon's own requests.
  Facilities& facilities();

  // The port of the daemon's `listen`, which no sandbox may reach.
  void protect_daemon_port(std::uint16_t port);

  // What an environment needs for commands with these grants. Nothing if none has a network.
  std::optional<NetworkSetUp> set_up_for(const std::string& tenant,
                                         const std::vector<const Grants*>& grants);

  // The same for a living environment, whose grants may grow while its processes run.
  NetworkSetUp lasting_set_up(const std::string& tenant, const Grants& grants);
  // What its commands need besides their session's variables.
  static std::map<std::string, std::string> lasting_variables();

  // For work that waits on a session, and that its caller cannot wait for.
  void in_background(std::function<void()> job);

  // Issues the credentials, so it takes a ticket. Throws if one cannot be had.
  std::unique_ptr<GatewaySession> open(const CheckedTicket& ticket, SessionTerms terms,
                                       NetworkRecorder& log);

  // Sends nothing and looks nothing up. Throws `invalid` for a destination that cannot be read.
  DestinationAnswer explain(const std::string& tenant, const Grants& grants,
                            const std::string& destination);

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace provost
