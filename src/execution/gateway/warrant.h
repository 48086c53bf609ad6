// What one command's connections may do, and where they are recorded. Safe for many threads.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "execution/gateway/broker/broker.h"
#include "execution/gateway/facilities.h"
#include "execution/gateway/gateway.h"
#include "execution/gateway/leash.h"
#include "execution/gateway/ssh/ssh_agent.h"

namespace provost {

struct BoundCredential {
  std::unique_ptr<Credential> credential;
  std::vector<NetworkRule> hosts;
};

class Warrant {
 public:
  // Issues the credentials, and throws if one cannot be had.
  Warrant(Facilities& shared, SessionTerms terms, NetworkLog& events);

  // Under the policy as it is now. The same object until that changes.
  std::shared_ptr<const DestinationRules> rules();

  const std::vector<BoundCredential>& credentials() const { return credentials_; }
  bool has_secret_for(const Host& host, std::uint16_t port) const;
  // What to mask in the host's replies: the secrets that are for it, on whatever port. Or null.
  SharedPatterns patterns_for(const Host& host);
  // Has another spelling of a secret masked too. Throws `invalid` beyond a few.
  void mask_also(NamedValue spelling);
  // Whether the secret has expired, or been removed or set anew.
  bool has_ended(const std::string& name) const;
  std::vector<std::string> ssh_keys_for(const Host& host, std::uint16_t port) const;
  // Null without SSH keys.
  SshAgent* ssh_agent() { return ssh_agent_ ? &*ssh_agent_ : nullptr; }

  // Placeholders, and the values of exposed secrets.
  const std::map<std::string, std::string>& variables() const { return variables_; }
  const Grants& grants() const { return terms_.grants; }
  const std::string& tenant() const { return terms_.tenant; }

  // Filled in as far as a ruling goes.
  NetworkEvent event_of(const Destination& destination, NetworkRuling ruling) const;
  std::uint64_t denials() const { return denials_; }
  std::size_t record(NetworkEvent event);

  void revoke();

  Facilities& facilities;
  NetworkLog& log;
  Allowance allowance;

 private:
  std::unique_ptr<Credential> issue(const std::string& name);
  void note_signing(const SshSigning& signing);

  SessionTerms terms_;
  Allowance errands_{{}};  // the daemon's own requests, which no limit of the command's counts
  std::vector<BoundCredential> credentials_;
  std::vector<std::unique_ptr<Credential>> exposed_;
  std::optional<SshAgent> ssh_agent_;
  std::map<std::string, std::string> variables_;
  std::atomic<std::uint64_t> denials_ = 0;
  std::map<std::string, SecretRecord> issued_;

  std::mutex masks_mutex_;
  SharedPatterns masks_source_;  // the tenant's patterns when `masks_` were made
  std::map<std::set<std::string>, SharedPatterns> masks_;
  std::vector<NamedValue> spellings_;

  std::mutex mutex_;
  std::shared_ptr<const DestinationRules> rules_;
};

}  // namespace provost
