// The one way out of the daemon: looks a name up, has each address judged, and connects to one
// that passed, or asks the operator's proxy to.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "execution/gateway/wire.h"

namespace provost {

// An address that has passed. Only Route can make one, and nothing else can be dialled.
class CheckedAddress {
 public:
  const IpAddress& address() const { return address_; }

 private:
  friend class Route;
  explicit CheckedAddress(IpAddress address) : address_(address) {}

  IpAddress address_;
};

using AddressJudge = std::function<std::optional<NetworkRuling>(const IpAddress&)>;

class Route {
 public:
  // Throws Denied if any address is protected or none passes, and `unavailable` if the name is
  // unknown and there is no proxy that might know it.
  Route(Host host, std::uint16_t port, const PolicyEdition& edition, const AddressJudge& judge,
        Leash& leash);

  const std::optional<UpstreamProxy>& proxy() const { return proxy_; }

  // A wire to the host. Throws `unavailable`.
  std::unique_ptr<SocketWire> dial(Leash& leash);
  // A wire to the proxy itself if there is one, for plain HTTP with absolute targets.
  std::unique_ptr<SocketWire> dial_next_hop(Leash& leash);

  // Those of the host that the judge let pass. Empty if only the proxy may know the name.
  const std::vector<IpAddress>& passed() const { return passed_; }
  // Of the host, if it was dialled directly.
  const std::optional<IpAddress>& dialled() const { return dialled_; }

 private:
  Host host_;
  std::uint16_t port_;
  std::optional<UpstreamProxy> proxy_;
  std::vector<CheckedAddress> addresses_;  // of the proxy, if there is one
  std::vector<IpAddress> passed_;
  std::optional<IpAddress> dialled_;
};

struct Lookup {
  std::vector<IpAddress> addresses;
  bool is_answered = false;  // if so, and there is no address, the name does not exist
  std::string failure = "the resolver did not answer";
};

// Throws `unavailable` if too many are under way.
Lookup look_up(const Host& host, const PolicyEdition& edition, Leash& leash);

// The addresses of this machine's interfaces.
std::vector<IpAddress> own_addresses();

}  // namespace provost
