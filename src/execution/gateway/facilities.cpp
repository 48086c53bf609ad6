#include "execution/gateway/facilities.h"

#include "execution/gateway/dialer.h"

namespace provost {

Facilities::Facilities(const Policy& policy, std::function<void()> refresh_policy,
                       SecretStore& secrets, std::string authority_file)
    : policy_(policy),
      refresh_policy_(std::move(refresh_policy)),
      secrets_(secrets),
      authority_file_(std::move(authority_file)) {}

std::shared_ptr<const PolicyEdition> Facilities::fresh_edition() const {
  try {
    refresh_policy_();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): every new proposal reports it
  }
  return policy_.edition();
}

OwnMachine Facilities::own_machine() const {
  return {own_addresses(), daemon_port_};
}

CertificateAuthority& Facilities::authority() {
  const std::scoped_lock lock(mutex_);
  return authority_ ? *authority_ : authority_.emplace(authority_file_);
}

}  // namespace provost
