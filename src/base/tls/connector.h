// The client's side of TLS.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "base/http/url.h"

namespace provost::tls {

// Its connections end with it. Safe to use from many threads.
class Connector {
 public:
  // Trusts only the certificates in `ca_file`, or without one, the system's roots.
  explicit Connector(const std::optional<std::string>& ca_file);
  // All in PEM. With no `roots`, the system's; with no `certificate`, the client shows none.
  struct Material {
    std::string roots;
    std::string certificate;
    std::string key;
  };
  explicit Connector(const Material& material);
  Connector(const Connector&) = delete;
  Connector& operator=(const Connector&) = delete;
  ~Connector();

  // Returns a blocking socket that carries the connection's plain bytes. Throws unless the server
  // proves that it has this name or address.
  Descriptor connect(const http::HostPort& server);
  // The same for a server that must prove to have `name`, whatever its address.
  Descriptor connect(const http::HostPort& server, const std::string& name);
  // The same over a connection that cannot have reached anybody else, so any certificate will do.
  Descriptor connect_unverified(Descriptor connection, const std::string& name);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace provost::tls
