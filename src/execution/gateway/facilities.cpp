#include "execution/gateway/facilities.h"

#include <algorithm>

#include "control/policy/address_classes.h"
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

OwnMachine Facilities::own_machine_for(const IpAddress& address, std::uint16_t port) const {
  return is_private(address.unwrapped()) && port != daemon_port_ ? OwnMachine{{}, daemon_port_}
                                                                 : own_machine();
}

PackageDepot& Facilities::packages() const {
  if (packages_ == nullptr) {
    throw Error(ErrorKind::unsupported, "this gateway has no cache for packages");
  }
  return *packages_;
}

CertificateAuthority& Facilities::authority() {
  const std::scoped_lock lock(mutex_);
  return authority_ ? *authority_ : authority_.emplace(authority_file_);
}

std::vector<IpAddress> Facilities::recent_addresses(const Host& host, const PolicyEdition& edition,
                                                    Leash& leash) {
  constexpr std::chrono::seconds shelf_life(5);
  constexpr std::size_t most_kept = 64;
  std::unique_lock lock(mutex_);
  Sighting last = sightings_[host.text];
  lock.unlock();
  if (last.policy_version != edition.version) {
    last.addresses.clear();
  } else if (now() - last.at < shelf_life) {
    return last.addresses;
  }
  Lookup lookup = look_up(host, edition, leash);
  if (!lookup.is_answered && (last.was_ever_found || !edition.proxy)) {
    throw Denied({false, "builtin.lookup",
                  "it might be " + host.text + ", which cannot be looked up: " + lookup.failure});
  }
  // A name that rotates among addresses is still at the earlier ones.
  std::vector<IpAddress> addresses = std::move(lookup.addresses);
  for (const IpAddress& earlier : last.addresses) {
    if (addresses.size() < most_kept && std::ranges::count(addresses, earlier) == 0) {
      addresses.push_back(earlier);
    }
  }
  lock.lock();
  sightings_[host.text] = {addresses, edition.version, now(),
                           last.was_ever_found || !addresses.empty()};
  return addresses;
}

}  // namespace provost
