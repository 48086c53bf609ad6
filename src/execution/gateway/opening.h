// Tells from a connection's first bytes which protocol it speaks.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "execution/gateway/tls/client_hello.h"
#include "execution/gateway/wire.h"

namespace provost {

enum class Protocol : std::uint8_t { tls, http1, http2, ssh, server_first, other };

// Nothing while more bytes could change the answer. Whatever a lenient server might read as an
// HTTP request counts as one.
std::optional<Protocol> recognise_protocol(std::string_view first_bytes);

struct Opening {
  Protocol protocol = Protocol::other;
  ClientHello hello;  // for TLS
};

// Reads what it needs, and puts it back. Nothing if the client has said nothing by `until`. A
// client that stops at what might become a request line counts as `other` after a second, unless
// `is_web`. Throws Ended if the client leaves in silence.
std::optional<Opening> read_opening(Wire& client, Wire* server, bool is_web, Leash& leash,
                                    Instant until = Instant::max());

}  // namespace provost
