// The gateway's own GET requests to registries. Nothing of an installer's request is in them but
// the name of what it wants. For one thread; it keeps its last connection open.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "execution/gateway/packages/package_url.h"
#include "execution/gateway/tls/tls_wire.h"
#include "execution/gateway/warrant.h"

namespace provost {

struct UpstreamAccess {
  bool is_operators = false;  // so it may be private
  std::string authorization;
};

struct RegistryRequest {
  std::string url;
  std::string accept = "*/*";
  bool may_be_compressed = false;
  std::function<UpstreamAccess(const PackageUrl&)> access;  // asked again after each redirect
  std::function<void(std::string_view)> sink;               // gets the body of a 200
};

struct RegistryReply {
  http::Head head;
  std::string url;  // after redirects
};

class RegistryClient {
 public:
  RegistryClient(Warrant& warrant, Leash& leash) : warrant_(warrant), leash_(leash) {}

  // Follows redirects. Throws Denied for an address that is not to be reached, or `unavailable`.
  RegistryReply get(const RegistryRequest& request);

  // How much of a reply the caller keeps in memory now. Throws Denied if that is too much.
  void hold(std::size_t bytes) { leash_.hold(bytes); }

  Traffic traffic() const;

 private:
  void connect(const PackageUrl& url, bool is_operators);
  void disconnect();
  http::Head ask(const PackageUrl& url, const RegistryRequest& request);
  // Nothing if the connection ended before any reply.
  std::optional<http::Head> exchange(const std::string& message, const RegistryRequest& request);

  Warrant& warrant_;
  Leash& leash_;
  std::string origin_;  // of the open connection, with whether it is the operator's
  std::optional<UpstreamProxy> plain_proxy_;
  std::unique_ptr<SocketWire> socket_;
  std::unique_ptr<TlsWire> tls_;
  Traffic earlier_;
};

}  // namespace provost
