// What all of a daemon's connections share. Safe to use from many threads.
#pragma once

#include <atomic>
#include <functional>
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

class Facilities {
 public:
  Facilities(const Policy& policy, std::function<void()> refresh_policy, SecretStore& secrets,
             std::string authority_file);

  // As config.yaml has it now. While that is bad, the last good one.
  std::shared_ptr<const PolicyEdition> fresh_edition() const;
  std::shared_ptr<const PolicyEdition> edition() const { return policy_.edition(); }

  OwnMachine own_machine() const;
  void set_daemon_port(std::uint16_t port) { daemon_port_ = port; }

  SecretStore& secrets() { return secrets_; }
  Trust& trust() { return trust_; }
  // Made when it is first needed.
  CertificateAuthority& authority();

 private:
  const Policy& policy_;
  std::function<void()> refresh_policy_;
  SecretStore& secrets_;
  std::string authority_file_;
  std::atomic<std::uint16_t> daemon_port_ = 0;
  Trust trust_;
  std::mutex mutex_;
  std::optional<CertificateAuthority> authority_;
};

}  // namespace provost
