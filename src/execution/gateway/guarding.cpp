#include "execution/gateway/guarding.h"

#include <algorithm>

#include "control/policy/address_classes.h"

namespace provost {
namespace {

std::optional<IpAddress> shared_address(const std::vector<IpAddress>& own,
                                        const std::vector<IpAddress>& others) {
  const auto found =
      std::ranges::find_first_of(own, others, [](const auto& left, const auto& right) {
        return left.unwrapped() == right.unwrapped() ||
               (is_loopback(left.unwrapped()) && is_loopback(right.unwrapped()));
      });
  return found == own.end() ? std::nullopt : std::optional(found->unwrapped());
}

}  // namespace

Guarding guarding_of(const Host& host, std::uint16_t port, const std::vector<IpAddress>& addresses,
                     const SessionTerms& terms, const PolicyEdition& edition,
                     Facilities& facilities, Leash& leash) {
  const SecretUse& use = terms.use;
  Guarding guarding;
  bool is_own = false;
  bool is_strictly_own = false;
  for (const GuardedHost& guarded : edition.guarded_hosts(use.caller.tenant)) {
    bool is_it = guarded.host.text == host.text && guarded.has_port(port);
    bool is_strict = is_it && guarded.is_strict;
    if (!is_it && guarded.is_strict && guarded.port == port && !addresses.empty()) {
      const std::optional<IpAddress> shared =
          shared_address(addresses, facilities.recent_addresses(guarded.host, edition, leash));
      is_it = shared.has_value();
      // On the public web many unrelated sites share an address, and keep their own writes.
      is_strict = is_it && (host.address || is_private(*shared) || (port != 80 && port != 443));
    }
    if (is_it) {
      guarding.servers.push_back({guarded.host.text, port});
      guarding.is_strict = guarding.is_strict || is_strict;
      is_own = is_own || guarded.capability == use.capability;
      is_strictly_own = is_strictly_own || (is_strict && guarded.capability == use.capability);
    }
  }
  if (guarding.is_strict ? is_strictly_own : is_own) {
    if (!terms.own_catcher) {
      return {};
    }
    guarding.is_strict = false;
    guarding.is_own = true;
  }
  if (guarding.is_on()) {
    guarding.servers.insert(guarding.servers.begin(), {host.text, port});
  }
  return guarding;
}

}  // namespace provost
