// What all of a daemon's connections share. Safe to use from many threads.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "control/policy/destination_rules.h"
#include "control/policy/policy.h"
#include "control/secrets/secret_store.h"
#include "execution/gateway/tls/authority.h"
#include "execution/gateway/tls/trust.h"

namespace provost {

class Leash;
class PackageDepot;
struct Catch;
struct CatchOutcome;
using Catcher = std::function<CatchOutcome(const Catch&)>;

class Facilities {
 public:
  Facilities(const Policy& policy, std::function<void()> refresh_policy, SecretStore& secrets,
             std::string authority_file);

  // As config.yaml has it now. While that is bad, the last good one.
  std::shared_ptr<const PolicyEdition> fresh_edition() const;
  std::shared_ptr<const PolicyEdition> edition() const { return policy_.edition(); }
  const std::atomic<std::uint64_t>& policy_changes() const { return policy_.changes(); }

  OwnMachine own_machine() const;
  // Without the addresses where they make no difference, since listing them is slow.
  OwnMachine own_machine_for(const IpAddress& address, std::uint16_t port) const;
  void set_daemon_port(std::uint16_t port) { daemon_port_ = port; }

  // For a server that must be known under any name: all that its own has been seen to have lately.
  // It is looked up at most every few seconds. Throws Denied if the resolver fails, unless the name
  // may be one that only the upstream proxy knows.
  std::vector<IpAddress> recent_addresses(const Host& host, const PolicyEdition& edition,
                                          Leash& leash);

  SecretStore& secrets() { return secrets_; }
  Trust& trust() { return trust_; }
  // Made when it is first needed.
  CertificateAuthority& authority();

  // Set it before the first session opens. Without one, packages() throws.
  void set_packages(PackageDepot& depot) { packages_ = &depot; }
  PackageDepot& packages() const;

  Catcher catcher;  // set before the first session opens

 private:
  struct Sighting {
    std::vector<IpAddress> addresses;
    std::string policy_version;
    Time at;
    bool was_ever_found = false;
  };

  const Policy& policy_;
  std::function<void()> refresh_policy_;
  SecretStore& secrets_;
  std::string authority_file_;
  std::atomic<std::uint16_t> daemon_port_ = 0;
  Trust trust_;
  PackageDepot* packages_ = nullptr;
  std::mutex mutex_;
  std::optional<CertificateAuthority> authority_;
  std::map<std::string, Sighting> sightings_;
};

}  // namespace provost
