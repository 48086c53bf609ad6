// What a TLS client says first, read without answering it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "execution/gateway/tls/openssl.h"

namespace provost {

struct ClientHello {
  std::optional<std::string> server_name;
  std::vector<std::string> protocols;  // ALPN
};

class ClientHelloReader {
 public:
  ClientHelloReader();
  ClientHelloReader(const ClientHelloReader&) = delete;
  ClientHelloReader& operator=(const ClientHelloReader&) = delete;
  ~ClientHelloReader() = default;

  // Nothing until all of it has come. Throws `invalid` if the bytes are no ClientHello.
  std::optional<ClientHello> feed(std::string_view bytes);

 private:
  Owned<SSL> connection_;
  std::optional<ClientHello> hello_;
};

}  // namespace provost
