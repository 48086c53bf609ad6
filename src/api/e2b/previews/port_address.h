// How a request names a port of a sandbox: by the host PORT-SANDBOX.DOMAIN, or by two headers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/http/message.h"
#include "harness/e2b/ingress.h"

namespace provost::e2b {

struct PortAddress {
  std::string sandbox_id;
  std::uint16_t port = 0;  // 0: what was given is none
};

// In any domain, since a proxy may stand between. Neither throws.
std::optional<PortAddress> address_in_host(const http::Head& head);
std::optional<PortAddress> address_in_headers(const http::Head& head);

// That of the host, else that of `E2b-Sandbox-Id`, else empty.
std::string sandbox_id_of(const http::Head& head);

// The DOMAIN for a client whose request to the API has this head.
std::string preview_domain(const PreviewSettings& settings, const http::Head& head);

}  // namespace provost::e2b
